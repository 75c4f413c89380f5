package report

import (
	"fmt"
	"slices"

	"example.com/policyd/attest"
	"example.com/policyd/internal/display"
)

// Support is a finding, with the controls for which it is supporting evidence. It does not satisfy them.
type Support struct {
	ID      string   `json:"id"`
	Title   string   `json:"title"`
	Finding string   `json:"finding"`
	Clean   bool     `json:"clean"` // the evidence shows no shortfall
	NIST    []string `json:"nist800-53r5"`
	SOC2    []string `json:"soc2"`
	ISO     []string `json:"iso27001-2022"`
}

func (s *Summary) supports() []Support {
	f := &s.Fleet
	listed := "No device list was given, so machines that never joined are not counted."
	if s.Inventory != nil {
		listed = fmt.Sprintf("Listed machines: %d. Not enrolled: %d. Devices not in the list: %d. Rows left out: %s.",
			s.Inventory.Count, f.States[attest.Unenrolled], f.Unlisted, s.Inventory.LeftOut())
	}
	gap, history := slices.ContainsFunc(s.Changes, func(c Change) bool { return c.AfterGap }), "without a gap"
	if gap {
		history = "with a gap in their history"
	}
	return []Support{{
		"fleet-coverage", "Fleet coverage", listed,
		s.Inventory != nil && f.States[attest.Unenrolled] == 0 && f.Unlisted == 0,
		[]string{"CM-8"}, []string{"CC6.1"}, []string{"A.5.9"},
	}, {
		"baseline-applied", "Baseline applied", s.Answer(), f.Headline().All(),
		[]string{"CM-2", "CM-6"}, []string{"CC7.1"}, []string{"A.8.1", "A.8.9"},
	}, {
		"tool-limits", "Tool limits",
		fmt.Sprintf("Devices with the policy installed: %d. Seen running it in a session: %d. Only logging: %s. What it limits is in the signed release.",
			f.Installed, f.SeenRunning, s.onlyLogging()),
		f.Installed > 0 && f.SeenRunning == f.Installed && f.OldCopilot == 0 && f.OnlyLogging == 0 && f.Time.OnlyLogging == 0,
		[]string{"AC-3", "AC-6", "CM-7"}, []string{"CC6.1", "CC6.8"}, []string{"A.8.3", "A.8.19"},
	}, {
		"drift-checks", "Drift checks", s.driftsName() + ": " + f.Drifts.String() + ".", f.Installed > 0 && f.Drifts.Open == 0,
		[]string{"CA-7", "SI-7"}, []string{"CC4.1", "CC7.1"}, []string{"A.5.36", "A.8.16"},
	}, {
		"change-control", "Change control",
		fmt.Sprintf("Signed releases: %d, %s. Devices under a signed exception: %d.", len(s.Changes), history, f.Excepted),
		len(s.Changes) > 0 && !gap,
		[]string{"CM-3", "CM-5"}, []string{"CC8.1"}, []string{"A.8.32"},
	}, {
		"audit-records", "Audit records", fmt.Sprintf("Devices with a fault in their chain of attestations: %d.", f.Irregular),
		f.Installed > 0 && f.Irregular == 0,
		[]string{"AU-2", "AU-9", "AU-12"}, []string{"CC7.2"}, []string{"A.8.15"},
	}}
}

// Answer says in a sentence how many machines had the policy.
func (s *Summary) Answer() string {
	share := s.Fleet.Headline()
	machines := display.Count(int(share.Of), "machine")
	if share.Of == 0 {
		machines = "any machine"
	}
	switch {
	case s.Fleet.NoRecords && s.Instant():
		return fmt.Sprintf("There are no records of %s: no device was enrolled at that time.", machines)
	case s.Fleet.NoRecords:
		return fmt.Sprintf("There are no records of %s: no device was observed in this period.", machines)
	case s.Instant():
		return fmt.Sprintf("%d of %s (%s) run the policy signed for them.", share.Count, machines, share)
	}
	return fmt.Sprintf("%d of %s (%s) had the policy signed for them whenever observed, and never went silent.", share.Count, machines, share)
}

func (s *Summary) driftsName() string {
	if s.Instant() {
		return "Drifts in the week before"
	}
	return "Drifts"
}

func (t DriftTotals) String() string {
	text := fmt.Sprintf("%d found, %d not repaired", t.Count, t.Open)
	if t.Open < t.Count {
		text += fmt.Sprintf("; repair took %s on average and %s at most", t.Mean, t.Longest)
	}
	return text
}

// Basis says in a sentence what was checked.
func (s Source) Basis() string {
	if len(s.SealedBy) == 0 {
		return "Computed from the server's records, whose signatures it checked on receipt. For proof that needs no server, verify a sealed archive."
	}
	return "Computed offline from a sealed archive, after checking every signature in it."
}

func limits() []string {
	return []string{
		"Machine policy does not reach WSL or containers without their own policyd, the Local harness of VS Code, or the Copilot cloud agent. " +
			"Settings that an enterprise sets on GitHub outrank the settings file, and devices cannot see them.",
		"Installed means that root read the signed files back intact. Seen running means that a session started under them. Neither means that the policy cannot be bypassed.",
		"An open Copilot session keeps the hooks that it started with. A release, a rollback or the end of an exception reaches it on restart.",
		"Coding agents are found by their usual folders and programs, so one can be missed. A user can switch off the hooks of a client whose strength is advisory.",
		"A local administrator can undo the policy, and can make their own device lie. The evidence shows what each device said, and that no one changed it afterwards.",
		"Time when a device was off or unheard is unobserved: neither in compliance nor a breach.",
		"The findings are supporting evidence for the controls named. They do not satisfy them.",
	}
}
