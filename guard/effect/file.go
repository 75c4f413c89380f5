package effect

import (
	"cmp"
	"path"
	"strings"

	"example.com/policyd/internal/slashpath"
)

// File is a path that a step touches. It may hold the shell's wildcards.
type File struct {
	Path    string // absolute, in lower case, with slashes: /etc/hosts, c:/users/ann
	OnDrive string // the same from its drive, if Path is how WSL, Git Bash or Cygwin names a Windows path
	InHome  string // the same from ~, if it lies in anyone's home folder
	Access  Access
	Tree    bool // with everything below
	Deleted bool
}

// Whole returns the folder of which a path names everything, as /usr/* does of /usr. Any other path is returned as it is.
func Whole(name string) string {
	for strings.Contains(path.Base(name), "*") && strings.Trim(path.Base(name), "*?.[!^]") == "" {
		name = name[:max(0, strings.LastIndexByte(name, '/'))]
	}
	return name
}

// unknownDir is deep enough that a few ".." do not make it the root.
const unknownDir = "/" + Unknown + "/" + Unknown + "/" + Unknown + "/" + Unknown + "/" + Unknown + "/" + Unknown

// Place is where a call runs.
type Place struct {
	Dir, Home string // as [Place.Resolve] returns them
	// OnDisk is Dir in its own letter case, by which files can be opened.
	OnDisk string
	// Windows makes backslashes separate folders.
	Windows bool
}

// NewPlace takes a working folder and a home folder as the OS spells them. Either may be empty.
func NewPlace(dir, home string) Place {
	p := Place{Dir: unknownDir, Home: "/home/" + Unknown + "user", Windows: volume(dir) != ""}
	if home != "" {
		p.Home = p.Resolve(home)
	}
	p.OnDisk = unknownDir
	return p.Enter(dir)
}

// Enter returns the place after a change of folder.
func (p Place) Enter(name string) Place {
	p.Dir = p.Resolve(name)
	if p.Windows {
		name = strings.ReplaceAll(name, `\`, "/")
	}
	if p.OnDisk = path.Join(p.OnDisk, name); path.IsAbs(name) || volume(name) != "" {
		p.OnDisk = path.Clean(name)
	}
	if !strings.EqualFold(p.OnDisk, p.Dir) {
		p.OnDisk = p.Dir
	}
	return p
}

// Resolve makes a path absolute and gives all its spellings one form.
func (p Place) Resolve(name string) string {
	name = strings.ToLower(name)
	if p.Windows {
		name = cmp.Or(onDrive(name), name)
	}
	if p.Windows || volume(name) != "" {
		name = strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "//?/")
	}
	switch drive := volume(name); {
	case drive != "":
		return cleanUnder(drive, name[len(drive):])
	case p.Windows && (strings.HasPrefix(name, "//wsl$/") || strings.HasPrefix(name, "//wsl.localhost/")):
		return cleanUnder("", strings.SplitN(name+"/", "/", 5)[4]) // what follows the name of the distribution
	case p.Windows && strings.HasPrefix(name, "//./"):
		return cleanUnder("/dev", name[3:])
	case strings.HasPrefix(name, "/"):
		return Canonical(cleanUnder(volume(p.Dir), name))
	case strings.HasPrefix(name, Unknown):
		return path.Join(unknownDir, name)
	}
	drive := volume(p.Dir)
	return Canonical(cleanUnder(drive, p.Dir[len(drive):]+"/"+name))
}

// ExpandHome replaces a leading ~, for the tools and shells that leave that to each command.
func (p Place) ExpandHome(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") || strings.HasPrefix(name, `~\`) {
		return p.Home + "/" + name[1:]
	}
	return name
}

// File resolves a name that a step touches.
func (p Place) File(name string, access Access, tree bool) File {
	f := File{Path: p.Resolve(name), Access: access, Tree: tree}
	f.OnDrive = onDrive(f.Path)
	for _, spelling := range [...]string{f.OnDrive, f.Path} {
		if home := p.homeOf(spelling); home != "" {
			f.InHome = "~" + spelling[len(home):]
		}
	}
	return f
}

// onDrive returns d:/x for /mnt/d/x, /cygdrive/d/x and /d/x, and otherwise "".
func onDrive(name string) string {
	for _, mount := range [...]string{"/mnt/", "/cygdrive/", "/"} {
		rest, ok := strings.CutPrefix(name, mount)
		if letter, below, _ := strings.Cut(rest, "/"); ok && len(letter) == 1 && "c" <= letter && letter <= "z" {
			return cleanUnder(letter+":", below)
		}
	}
	return ""
}

func (p Place) homeOf(name string) string {
	if slashpath.Within(name, p.Home) && !strings.HasSuffix(p.Home, "/") {
		return p.Home
	}
	drive := volume(name)
	for _, home := range [...]string{"/root", "/var/root"} {
		if slashpath.Within(name, home) {
			return home
		}
	}
	for _, homes := range [...]string{"/home/", "/users/"} {
		if rest, ok := strings.CutPrefix(name[len(drive):], homes); ok {
			user, _, _ := strings.Cut(rest, "/")
			return drive + homes + user
		}
	}
	return ""
}

// Canonical drops the /private in which macOS really keeps /etc, /tmp and /var.
func Canonical(name string) string {
	if rest, ok := strings.CutPrefix(name, "/private"); ok && (slashpath.Within(rest, "/etc") || slashpath.Within(rest, "/tmp") || slashpath.Within(rest, "/var")) {
		return rest
	}
	return name
}

// SplitVolume splits a path into its drive or registry hive, if any, and the rest.
func SplitVolume(name string) (drive, rest string) {
	drive = volume(name)
	return drive, name[len(drive):]
}

func volume(name string) string {
	switch {
	case strings.HasPrefix(name, "hklm:"), strings.HasPrefix(name, "hkcu:"):
		return name[:5]
	case len(name) < 2 || name[1] != ':' || len(name) > 2 && name[2] != '/' && name[2] != '\\':
		return ""
	case name[0] == '?' || 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z':
		return name[:2]
	}
	return ""
}

func cleanUnder(root, name string) string { return root + path.Clean("/"+name) }

// LocalPath returns the path in what follows file:// in a URL.
func LocalPath(address string) string {
	name := strings.TrimPrefix(address, "localhost")
	if len(name) > 0 && volume(name[1:]) != "" {
		return name[1:]
	}
	return name
}
