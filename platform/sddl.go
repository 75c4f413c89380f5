package platform

import (
	"slices"
	"strconv"
	"strings"
)

// systemAccounts may own and change policy on Windows: SYSTEM, Administrators and TrustedInstaller.
var systemAccounts = []string{"SY", "BA", "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464"}

// allUsers are the groups that hold every user: Users, Everyone and Authenticated Users.
var allUsers = []string{"BU", "WD", "AU"}

// Bits of an access mask. Files, folders and registry keys share those that matter here.
const (
	rightRead      = 0x1        // read data, list a folder, query a value
	rightAdd       = 0x2 | 0x4  // write or append data, add a file or folder, set a value, add a subkey
	rightRun       = 0x20       // execute
	rightReplace   = 0x000d0040 // delete, change the DACL or the owner, delete a child
	genericAll     = 0x10000000
	genericExecute = 0x20000000
	genericWrite   = 0x40000000
	genericRead    = 0x80000000
)

// descriptorFor returns, in SDDL, the security that we give to a file or folder.
func descriptorFor(access Access, container bool, owner string) string {
	inherit := ""
	if container {
		inherit = "OICI"
	}
	sddl := "O:" + owner + "D:P"
	for _, account := range slices.Compact([]string{"SY", "BA", owner}) {
		sddl += "(A;" + inherit + ";FA;;;" + account + ")"
	}
	if access != Private {
		sddl += "(A;" + inherit + ";0x1200a9;;;WD)(A;" + inherit + ";0x1200a9;;;AC)" // everyone reads and runs, app containers too
	}
	return sddl
}

// keyDescriptor is descriptorFor for a registry key.
func keyDescriptor(owner string) string {
	return strings.NewReplacer("OICI", "CI", ";FA;", ";KA;", "0x1200a9", "KR").Replace(descriptorFor(Public, true, owner))
}

// descriptor is a Windows security descriptor.
type descriptor struct {
	owner string
	dacl  string // "" if there is none, which lets everyone do everything
}

// parseSDDL reads the owner and the DACL of a descriptor as Windows prints it.
func parseSDDL(sddl string) descriptor {
	head, dacl, found := strings.Cut(sddl, "D:")
	owner, _, _ := strings.Cut(strings.TrimPrefix(head, "O:"), "G:")
	if !strings.HasPrefix(head, "O:") {
		owner = ""
	}
	if !found || strings.Contains(dacl, "NO_ACCESS_CONTROL") {
		return descriptor{owner: owner}
	}
	return descriptor{owner, "D:" + dacl}
}

// faults judges the descriptor. The system's accounts are trusted, and so is admin, who stands in for them under --root.
func (d descriptor) faults(access Access, admin string) []Fault {
	trusted := func(account string) bool {
		return account != "" && account == admin || slices.Contains(systemAccounts, account)
	}
	var found faultSet
	found.add(WrongOwner, !trusted(d.owner))
	var some, all, denied uint32 // what some users may do, what all may, and what some may not
	if d.dacl == "" {
		some, all = ^some, ^all
	}
	for _, ace := range strings.Split(d.dacl, "(")[1:] {
		fields := strings.Split(strings.TrimRight(ace, ");"), ";")
		if len(fields) < 6 {
			continue // part of a condition
		}
		kind, flags, rights, account := fields[0], pairs(fields[1]), parseRights(fields[2]), fields[5]
		switch {
		case strings.HasSuffix(kind, "D"):
			if !slices.Contains(flags, "IO") {
				denied |= rights
			}
		case trusted(account) || account == "CO" || account == "OW": // the owner is judged above
		case slices.Contains(flags, "IO"):
			found.add(DefaultACL, access != Passage && rights&(rightAdd|rightReplace) != 0)
		default:
			some |= rights
			if kind == "A" && slices.Contains(allUsers, account) {
				all |= rights
			}
		}
	}
	all &^= denied
	found.add(Writable, some&rightReplace != 0 || access != Passage && some&rightAdd != 0)
	found.add(Exposed, access == Private && some&rightRead != 0)
	// Users may pass through any folder on Windows, so one above ours need not be readable.
	found.add(Unreadable, (access == Public || access == Executable) && all&rightRead == 0)
	found.add(NotExecutable, access == Executable && all&rightRun == 0)
	return found
}

// parseRights reads an access mask. What it cannot read counts as every right.
func parseRights(text string) uint32 {
	var mask uint32
	if number, err := strconv.ParseUint(text, 0, 32); err == nil {
		mask = uint32(number)
	} else {
		for _, name := range pairs(text) {
			mask |= namedRight(name)
		}
	}
	for generic, specific := range map[uint32]uint32{
		genericAll: ^uint32(0), genericRead: rightRead, genericWrite: rightAdd, genericExecute: rightRun,
	} {
		if mask&generic != 0 {
			mask |= specific
		}
	}
	return mask
}

func namedRight(name string) uint32 {
	if bit := slices.Index([]string{"CC", "DC", "LC", "SW", "RP", "WP", "DT", "LO", "CR"}, name); bit >= 0 {
		return 1 << bit
	}
	if bit := slices.Index([]string{"SD", "RC", "WD", "WO"}, name); bit >= 0 {
		return 0x10000 << bit
	}
	switch name {
	case "GR", "FR", "KR", "KX":
		return genericRead
	case "GW", "FW", "KW":
		return genericWrite
	case "GX", "FX":
		return genericExecute
	}
	return genericAll
}

// pairs splits a run of two-letter codes.
func pairs(text string) []string {
	var codes []string
	for ; len(text) > 2; text = text[2:] {
		codes = append(codes, text[:2])
	}
	if text != "" {
		codes = append(codes, text)
	}
	return codes
}
