package attest

import (
	"crypto/rand"
	"strings"
)

// Branch names a new branch of an epoch's chain. A device continues on one when it cannot store a link:
// a later process will start from what is stored, and would otherwise give two links one number.
func Branch(epoch string) string { return trunk(epoch) + "." + rand.Text() }

// Trunk names the chain that a position is on, whatever its branch.
func (p Position) Trunk() string { return trunk(p.Epoch) }

func trunk(epoch string) string {
	name, _, _ := strings.Cut(epoch, ".")
	return name
}
