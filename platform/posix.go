package platform

import (
	"encoding/binary"
	"io/fs"
)

// The bits of one class in a mode.
const (
	mayRun = 1 << iota
	mayWrite
	mayRead
)

// posixEntry is all that decides who can use a file or folder on Linux and macOS.
type posixEntry struct {
	uid   uint32
	mode  fs.FileMode
	links int
	acl   []aclEntry
}

// aclEntry is what an ACL gives to and withholds from someone who is not root, in mode bits.
type aclEntry struct {
	allow, deny fs.FileMode
	inherited   bool // applies to what is created in the folder
}

// faults judges the entry. Root is trusted, and so is admin, who stands in for root under --root.
func (e posixEntry) faults(access Access, admin uint32) []Fault {
	folder := e.mode.IsDir()
	group, other := e.mode>>3&7, e.mode&7
	some, all := group|other, group&other // what some users may do, and what all may
	var found faultSet
	for _, entry := range e.acl {
		if !entry.inherited {
			some, all = some|entry.allow, all&^entry.deny
		} else if access != Passage {
			found.add(DefaultACL, entry.allow&mayWrite != 0 || access != Private && entry.deny&(mayRead|mayRun) != 0)
		}
	}
	found.add(WrongOwner, e.uid != 0 && e.uid != admin)
	found.add(Writable, some&mayWrite != 0 && (access != Passage || e.mode&fs.ModeSticky == 0))
	found.add(Locked, folder && access != Passage && e.mode&0o700 != 0o700 || !folder && e.mode&0o400 == 0)
	found.add(HardLinked, !folder && e.links > 1)
	found.add(SetID, !folder && e.mode&(fs.ModeSetuid|fs.ModeSetgid) != 0)
	switch access {
	case Private:
		found.add(Exposed, some&(mayRead|mayRun) != 0)
	case Passage:
		found.add(Unreadable, all&mayRun == 0)
	default:
		found.add(Unreadable, all&mayRead == 0 || folder && all&mayRun == 0)
		found.add(NotExecutable, access == Executable && (all&mayRun == 0 || e.mode&0o100 == 0))
	}
	return found
}

// parseLinuxACL decodes the attribute system.posix_acl_access or, if inherited, system.posix_acl_default.
func parseLinuxACL(attribute []byte, inherited bool) []aclEntry {
	const header, size = 4, 8
	const owner, user, mask, other = 0x01, 0x02, 0x10, 0x20
	var acl []aclEntry
	limit := fs.FileMode(7)
	for at := len(attribute) - size; at >= header; at -= size { // backwards, as the mask follows what it limits
		tag := binary.LittleEndian.Uint16(attribute[at:])
		allow := fs.FileMode(binary.LittleEndian.Uint16(attribute[at+2:]))
		switch id := binary.LittleEndian.Uint32(attribute[at+4:]); {
		case tag == mask:
			limit = allow
		case tag == other:
			acl = append(acl, aclEntry{allow, ^allow & 7, inherited})
		case tag != owner && (tag != user || id != 0):
			acl = append(acl, aclEntry{allow & limit, ^(allow & limit) & 7, inherited})
		}
	}
	return acl
}

// parseMacACL decodes a kauth_filesec, the extended ACL of macOS.
func parseMacACL(filesec []byte) []aclEntry {
	const header, size = 44, 24
	const permit, deny, inheritable, onlyInherit = 1, 2, 3 << 5, 1 << 8
	const rootUser = "\xff\xff\xee\xee\xdd\xdd\xcc\xcc\xbb\xbb\xaa\xaa\x00\x00\x00\x00"
	var acl []aclEntry
	for at := header; at+size <= len(filesec); at += size {
		flags := binary.LittleEndian.Uint32(filesec[at+16:])
		bits := macRights(binary.LittleEndian.Uint32(filesec[at+20:]))
		var entry aclEntry
		switch kind := flags & 0xf; {
		case kind == permit && string(filesec[at:at+16]) != rootUser:
			entry.allow = bits
		case kind == deny:
			entry.deny = bits
		}
		if flags&onlyInherit == 0 {
			acl = append(acl, entry)
		}
		if entry.inherited = true; flags&inheritable != 0 {
			acl = append(acl, entry)
		}
	}
	return acl
}

func macRights(rights uint32) (bits fs.FileMode) {
	const genericAll = 1 << 21
	if rights&(1<<1|1<<24|genericAll) != 0 {
		bits |= mayRead
	}
	if rights&(1<<3|1<<22|genericAll) != 0 {
		bits |= mayRun
	}
	// Write, delete, append, delete a child, change the ACL, take ownership.
	if rights&(1<<2|1<<4|1<<5|1<<6|1<<12|1<<13|1<<23|genericAll) != 0 {
		bits |= mayWrite
	}
	return bits
}
