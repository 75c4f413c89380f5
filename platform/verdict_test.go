package platform

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"slices"
	"testing"
)

func checkFaults(t *testing.T, name string, got, want []Fault) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", name, got, want)
	}
}

// linuxACL encodes entries of tag, permissions and id.
func linuxACL(entries ...[3]uint32) []byte {
	encoded := []byte{2, 0, 0, 0}
	for _, e := range entries {
		encoded = binary.LittleEndian.AppendUint64(encoded, uint64(e[0])|uint64(e[1])<<16|uint64(e[2])<<32)
	}
	return encoded
}

// macACL encodes one entry for the group "everyone".
func macACL(flags, rights uint32) []aclEntry {
	encoded := append(make([]byte, 44), "\xab\xcd\xef\xab\xcd\xef\xab\xcd\xef\xab\xcd\xef\x00\x00\x00\x0c"...)
	return parseMacACL(binary.LittleEndian.AppendUint64(encoded, uint64(flags)|uint64(rights)<<32))
}

func TestPOSIXVerdicts(t *testing.T) {
	const folder, admin = fs.ModeDir, 1000
	named := func(id, allow, mask uint32, inherited bool) []aclEntry {
		return parseLinuxACL(linuxACL([3]uint32{1, 7}, [3]uint32{2, allow, id}, [3]uint32{4, 5}, [3]uint32{0x10, mask}, [3]uint32{0x20, 5}), inherited)
	}
	for _, c := range []struct {
		name   string
		entry  posixEntry
		access Access
		want   []Fault
	}{
		{"0644", posixEntry{mode: 0o644}, Public, nil},
		{"0444", posixEntry{mode: 0o444}, Public, nil},
		{"the stand-in's", posixEntry{uid: admin, mode: 0o755}, Executable, nil},
		{"a user's", posixEntry{uid: 7, mode: 0o644}, Public, []Fault{WrongOwner}},
		{"0664", posixEntry{mode: 0o664}, Public, []Fault{Writable}},
		{"0646", posixEntry{mode: 0o646}, Public, []Fault{Writable}},
		{"0640", posixEntry{mode: 0o640}, Public, []Fault{Unreadable}},
		{"0604", posixEntry{mode: 0o604}, Public, []Fault{Unreadable}},
		{"script 0744", posixEntry{mode: 0o744}, Executable, []Fault{NotExecutable}},
		{"setuid", posixEntry{mode: 0o755 | fs.ModeSetuid}, Executable, []Fault{SetID}},
		{"two links", posixEntry{mode: 0o644, links: 2}, Public, []Fault{HardLinked}},
		{"folder 0744", posixEntry{mode: folder | 0o744, links: 5}, Public, []Fault{Unreadable}},
		{"folder 0555", posixEntry{mode: folder | 0o555}, Public, []Fault{Locked}},
		{"private", posixEntry{mode: folder | 0o700}, Private, nil},
		{"private 0750", posixEntry{mode: folder | 0o750}, Private, []Fault{Exposed}},
		{"above 0711", posixEntry{mode: folder | 0o711}, Passage, nil},
		{"above 0700", posixEntry{mode: folder | 0o700}, Passage, []Fault{Unreadable}},
		{"above 0777", posixEntry{mode: folder | 0o777}, Passage, []Fault{Writable}},
		{"above 1777", posixEntry{mode: folder | fs.ModeSticky | 0o777}, Passage, nil},
		{"ours 1777", posixEntry{mode: folder | fs.ModeSticky | 0o777}, Public, []Fault{Writable}},

		{"ACL write, masked", posixEntry{mode: 0o644, acl: named(7, 6, 4, false)}, Public, nil},
		{"ACL shuts one user out", posixEntry{mode: 0o644, acl: named(7, 0, 4, false)}, Public, []Fault{Unreadable}},
		{"ACL shuts root out", posixEntry{mode: 0o644, acl: named(0, 0, 4, false)}, Public, nil},
		{"default ACL", posixEntry{mode: folder | 0o755, acl: named(7, 7, 7, true)}, Public, []Fault{DefaultACL}},
		{"harmless default ACL", posixEntry{mode: folder | 0o755, acl: named(7, 5, 5, true)}, Public, nil},
		{"default ACL above", posixEntry{mode: folder | 0o755, acl: named(7, 7, 7, true)}, Passage, nil},

		{"macOS deny delete", posixEntry{mode: folder | 0o755, acl: macACL(2, 1<<4)}, Passage, nil},
		{"macOS allow write", posixEntry{mode: 0o644, acl: macACL(1, 1<<2)}, Public, []Fault{Writable}},
		{"macOS allow chown", posixEntry{mode: 0o644, acl: macACL(1, 1<<13)}, Public, []Fault{Writable}},
		{"macOS deny read", posixEntry{mode: 0o644, acl: macACL(2, 1<<1)}, Public, []Fault{Unreadable}},
		{"macOS allow read", posixEntry{mode: 0o600, acl: macACL(1, 1<<1)}, Private, []Fault{Exposed}},
		{"macOS inherit only", posixEntry{mode: folder | 0o755, acl: macACL(1|1<<5|1<<8, 1<<2)}, Public, []Fault{DefaultACL}},
	} {
		checkFaults(t, c.name, c.entry.faults(c.access, admin), c.want)
	}
}

func TestWindowsVerdicts(t *testing.T) {
	const (
		user      = "S-1-5-21-1-2-3-1001"
		installer = "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464"
		base      = "O:BAG:SYD:P(A;;FA;;;SY)(A;;FA;;;BA)(A;;0x1200a9;;;BU)"
		// As in ProgramData, where users may add files and folders.
		shared = "D:PAI(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICIIO;GA;;;CO)(A;OICI;0x1200a9;;;BU)(A;CI;DCLCRPCR;;;BU)"
	)
	for _, c := range []struct {
		sddl   string
		access Access
		want   []Fault
	}{
		{base, Executable, nil},
		{base, Private, []Fault{Exposed}},
		{"O:SY" + shared, Passage, nil},
		{"O:SY" + shared, Public, []Fault{Writable}},
		{"O:" + user + shared, Passage, []Fault{WrongOwner}},
		{"O:" + installer + "D:PAI(A;CIIO;GA;;;" + installer + ")(A;;0x1301bf;;;BA)(A;;0x1200a9;;;BU)(A;OICIIO;GXGR;;;BU)", Public, nil},
		{base + "(A;;FW;;;" + user + ")", Public, []Fault{Writable}},
		{base + "(A;;WD;;;AU)", Passage, []Fault{Writable}},
		{base + "(A;;WO;;;WD)", Public, []Fault{Writable}},
		{base + "(A;;SD;;;IU)", Passage, []Fault{Writable}},
		{base + "(A;;0x40;;;BU)", Passage, []Fault{Writable}},
		{base + "(A;;0x10000000;;;BU)", Public, []Fault{Writable}},
		{base + "(A;;??;;;BU)", Public, []Fault{Writable}},
		{base + `(XA;;FA;;;WD;(Member_of {SID(BU)}))`, Public, []Fault{Writable}},
		{base + "(A;OICIIO;FA;;;BU)", Public, []Fault{DefaultACL}},
		{base + "(D;;FR;;;" + user + ")", Public, []Fault{Unreadable}},
		{base + "(D;;FW;;;WD)", Public, nil},
		{"O:BAD:P(A;;FA;;;SY)(A;;FR;;;" + user + ")", Public, []Fault{Unreadable}},
		{"O:BAD:P(A;;FR;;;BU)", Executable, []Fault{NotExecutable}},
		{"O:BAD:P", Public, []Fault{Unreadable}},
		{"O:BAD:NO_ACCESS_CONTROL", Public, []Fault{Writable}},
		{"O:BA", Public, []Fault{Writable}},
		{"O:WDD:P(A;;FR;;;WD)", Public, []Fault{WrongOwner}},
		{"", Passage, []Fault{WrongOwner, Writable}},
		{"O:BAD:(A;CI;KA;;;BA)(A;CI;KR;;;AU)", Public, nil},
		{"O:BAD:(A;CI;KR;;;BU)(A;;CCDC;;;BU)", Public, []Fault{Writable}},
	} {
		checkFaults(t, c.sddl, parseSDDL(c.sddl).faults(c.access, "BA"), c.want)
	}
	for _, owner := range []string{"BA", user} {
		for _, access := range []Access{Private, Public, Executable, Passage} {
			for _, container := range []bool{false, true} {
				ours := descriptorFor(access, container, owner)
				checkFaults(t, ours, parseSDDL(ours).faults(access, owner), nil)
			}
		}
		checkFaults(t, "key", parseSDDL(keyDescriptor(owner)).faults(Public, owner), nil)
	}
}

func TestSMBIOS(t *testing.T) {
	firmware := "\x00\x04\x00\x00vendor\x00\x00"
	system := "\x01\x18\x01\x00\x01\x00\x00\x02" + "0123456789abcdef" + "Maker\x00SN-7\x00\x00"
	if serial, uuid := parseSMBIOS([]byte(firmware + system)); fmt.Sprintf("%s %s", serial, uuid) != "SN-7 0123456789abcdef" {
		t.Errorf("got %q and %q", serial, uuid)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add([]byte(descriptorFor(Public, true, "BA")))
	f.Add(linuxACL([3]uint32{2, 7, 7}))
	f.Fuzz(func(t *testing.T, data []byte) {
		parseSMBIOS(data)
		// No entry of an ACL hides what another grants.
		acl := slices.Concat(parseLinuxACL(data, false), parseMacACL(data), []aclEntry{{allow: mayWrite}})
		granted := descriptor{"BA", parseSDDL(string(data)).dacl + "(A;;FA;;;WD)"}
		if !slices.Contains(posixEntry{acl: acl}.faults(Public, 0), Writable) || !slices.Contains(granted.faults(Public, "BA"), Writable) {
			t.Errorf("write access went unnoticed beside %q", data)
		}
	})
}
