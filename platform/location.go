package platform

import (
	"path/filepath"
	"strings"
)

// CheckLocation refuses a program if users can change it, or add to any folder on its way but the volume's root.
// The path must be absolute and free of links.
func (l Layout) CheckLocation(program string) error {
	root := filepath.VolumeName(program) + string(filepath.Separator)
	top, _, _ := strings.Cut(program[len(root):], string(filepath.Separator))
	l.ours = []string{root + top} // judged as strictly as our own folders; reading repairs nothing
	_, err := l.ReadTrusted(program)
	return err
}
