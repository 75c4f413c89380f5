package bundle

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// MaxPathLength keeps an installed file's full path within Windows' 260 characters.
const MaxPathLength = 180

var windowsDevices = []string{"con", "prn", "aux", "nul", "conin$", "conout$"}

// CheckPath says why name cannot be a file in a bundle on every system, or returns nil.
func CheckPath(name string) error {
	switch {
	case !fs.ValidPath(name) || name == ".":
		return fmt.Errorf("%q is not a plain relative path inside the policy folder", name)
	case len(name) > MaxPathLength:
		return fmt.Errorf("%q is longer than %d bytes", name, MaxPathLength)
	case strings.ContainsAny(name, `\:*?"<>|`) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf(`%q has a control character or one of \:*?"<>|, which Windows forbids`, name)
	}
	for part := range strings.SplitSeq(name, "/") {
		if strings.HasSuffix(part, ".") || strings.HasSuffix(part, " ") {
			return fmt.Errorf("%q has a name that ends in a dot or a space, which Windows drops", name)
		}
		if stem, _, _ := strings.Cut(part, "."); reservedOnWindows(stem) {
			return fmt.Errorf("%q uses the name %s, which Windows reserves", name, stem)
		}
	}
	return nil
}

func reservedOnWindows(stem string) bool {
	stem = strings.ToLower(strings.TrimRight(stem, " "))
	if strings.HasPrefix(stem, "com") || strings.HasPrefix(stem, "lpt") {
		port := []rune(stem[3:])
		return len(port) == 1 && strings.ContainsRune("0123456789¹²³", port[0])
	}
	return slices.Contains(windowsDevices, stem)
}

// Names finds paths that one file system cannot hold together.
type Names struct{ seen map[string]seenName }

type seenName struct {
	spelling string
	folder   bool
}

// Add checks a file's path, alone and against those added before.
func (n *Names) Add(file string) error {
	if err := CheckPath(file); err != nil {
		return err
	}
	if n.seen == nil {
		n.seen = map[string]seenName{}
	}
	for name := file; name != "."; name = path.Dir(name) {
		key, this := strings.ToUpper(norm.NFC.String(name)), seenName{name, name != file}
		other, taken := n.seen[key]
		switch {
		case !taken:
			n.seen[key] = this
		case other == this && this.folder:
			return nil
		default:
			return fmt.Errorf("%q and %q would be the same name on macOS or Windows", other.spelling, name)
		}
	}
	return nil
}
