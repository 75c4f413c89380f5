package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"example.com/policyd/attest"
	"example.com/policyd/internal/display"
	"example.com/policyd/internal/times"
)

// OSCAL reads titles and descriptions as Markdown, so users' text goes only into properties, which are plain.

const oscalNamespace = "urn:policyd:oscal"

type object = map[string]any

type property struct {
	Name      string `json:"name"`
	Namespace string `json:"ns"`
	Value     string `json:"value"`
}

type properties []property

// add leaves out empty values, which OSCAL forbids.
func (p *properties) add(name string, values ...string) {
	for _, value := range values {
		if value = strings.TrimSpace(display.Text(value)); value != "" {
			*p = append(*p, property{name, oscalNamespace, value})
		}
	}
}

type observation struct {
	UUID        string     `json:"uuid"`
	Description string     `json:"description"`
	Properties  properties `json:"props"`
	Methods     []string   `json:"methods"`
	Collected   string     `json:"collected"`
}

// oscalID derives a UUID from what it names, so that the same evidence gives the same document.
func oscalID(parts ...string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(oscalNamespace+":"+strings.Join(parts, "\x00"))).String()
}

func oscalRow(b *bytes.Buffer, d *Device, period Period) error {
	p := make(properties, 0, 24)
	p.add("name", d.Name)
	p.add("serial", d.Serial)
	p.add("owner", d.Owner)
	p.add("state", string(d.State))
	p.add("device-id", string(d.ID))
	p.add("release", d.releaseText())
	p.add("installed", strconv.FormatBool(d.Installed))
	p.add("seen-running", strconv.FormatBool(d.SeenRunning))
	p.add("copilot", d.Copilot)
	p.add("client", d.clientNotes()...)
	if !period.Instant() {
		p.add("outcome", string(d.Outcome))
		p.addTimes(d.Time)
	}
	p.add("note", d.Notes(maxNotes)...)
	o := observation{
		oscalID(string(d.ID), d.Name, d.Serial, exactTime(period.From), exactTime(period.To)),
		"The device is " + string(d.State) + ".", p, []string{"TEST"}, exactTime(period.To),
	}
	if !d.Heard.IsZero() {
		o.Collected = exactTime(d.Heard)
	}
	encoded, err := json.Marshal(o)
	b.Write(encoded)
	return err
}

func (p *properties) addTimes(t Times) {
	p.add("compliant-seconds", t.Compliant.Seconds())
	p.add("excepted-seconds", t.Excepted.Seconds())
	p.add("pending-seconds", t.Pending.Seconds())
	p.add("breach-seconds", t.Breach.Seconds())
	p.add("unobserved-seconds", t.Unobserved.Seconds())
}

// rowsMark stands where the devices' observations go. No escaped text can spell it.
const rowsMark = "\x00"

func writeOSCAL(w *bufio.Writer, s *Summary, rows *spool) error {
	summary, err := json.Marshal(s)
	if err != nil {
		return err
	}
	id := func(part string) string { return oscalID(string(summary), part) }
	plan := object{"uuid": id("plan"), "title": "Assessment plan", "description": "Each device reads its installed policy back and signs what it found. That is compared with the signed releases. " + s.Source.Basis()}
	result := object{
		"uuid": id("result"), "title": fmt.Sprint("Coding agent policy ", s.Period), "description": s.Answer(),
		"start": exactTime(s.From), "end": exactTime(s.To), "props": s.oscalProperties(), "remarks": strings.Join(s.Limits, "\n\n"),
		"reviewed-controls": object{"control-selections": []object{{"include-controls": s.oscalControls()}}},
		"observations":      []any{s.oscalFleet(id("fleet")), rowsMark},
		"findings":          s.oscalFindings(id),
	}
	document, err := json.MarshalIndent(object{"assessment-results": object{
		"uuid":        id("document"),
		"metadata":    object{"title": "Coding agent policy compliance", "last-modified": exactTime(times.Later(s.Source.AsOf, s.To)), "version": strconv.Itoa(Version), "oscal-version": "1.2.2"},
		"import-ap":   object{"href": "#" + id("plan")},
		"results":     []object{result},
		"back-matter": object{"resources": []object{plan}},
	}}, "", "  ")
	if err != nil {
		return err
	}
	before, after, _ := bytes.Cut(document, []byte(`"\u0000"`))
	fmt.Fprintf(w, "%s", bytes.TrimRight(before, ", \n"))
	err = writeElements(w, rows, ",\n    ")
	fmt.Fprintf(w, "%s\n", after)
	return err
}

// oscalFleet is the observation that the findings rest on.
func (s *Summary) oscalFleet(id string) observation {
	var p properties
	for _, figure := range s.Figures() {
		p.add("figure", figure.Name+": "+figure.Value)
	}
	for _, c := range s.Changes {
		p.add("change", fmt.Sprintf("release %d, published %s, signed by %s: %s", c.Release, exactTime(c.Published), strings.Join(c.Signers, ", "), c.Description()))
	}
	return observation{id, "The fleet's figures and change history.", p, []string{"EXAMINE"}, exactTime(s.To)}
}

func (s *Summary) oscalProperties() (p properties) {
	f := &s.Fleet
	p.add("trust-root", s.Source.Root)
	if !f.NoRecords {
		p.add("coverage", f.Coverage.String())
	}
	for _, state := range attest.States() {
		p.add("devices-"+string(state), strconv.Itoa(f.States[state]))
	}
	if !s.Instant() {
		if !f.NoRecords {
			p.add("held", f.Held.String())
		}
		p.addTimes(f.Time)
	}
	return p
}

func (s *Summary) oscalControls() (controls []object) {
	var ids []string
	for _, support := range s.Controls {
		ids = append(ids, support.NIST...)
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		controls = append(controls, object{"control-id": strings.ToLower(id)})
	}
	return controls
}

// oscalFindings judges objectives of our own. It only names the controls, which ask for more than we can show.
func (s *Summary) oscalFindings(id func(string) string) (findings []object) {
	for _, support := range s.Controls {
		var p properties
		p.add("supports-nist-800-53", support.NIST...)
		p.add("supports-soc-2", support.SOC2...)
		p.add("supports-iso-27001", support.ISO...)
		state := "not-satisfied"
		if support.Clean {
			state = "satisfied"
		}
		findings = append(findings, object{
			"uuid": id(support.ID), "title": support.Title, "description": support.Finding, "props": p,
			"target":               object{"type": "objective-id", "target-id": "policyd-" + support.ID, "status": object{"state": state}},
			"related-observations": []object{{"observation-uuid": id("fleet")}},
		})
	}
	return findings
}
