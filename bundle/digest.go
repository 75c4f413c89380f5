package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// Digest is a SHA-256 sum in lower-case hex.
type Digest string

// Sum returns the digest of data.
func Sum(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(hex.EncodeToString(sum[:]))
}

// Valid reports whether d is well formed, and so safe in a file name.
func (d Digest) Valid() bool { return isHex(string(d), 2*sha256.Size) }

// Short is the form shown to people.
func (d Digest) Short() string { return string(d[:min(len(d), 12)]) }

// DeviceID names a device. It is the first half of the digest of the device's public key.
type DeviceID string

// Valid reports whether id is well formed.
func (id DeviceID) Valid() bool { return isHex(string(id), sha256.Size) }

// minIDPrefix keeps a short name from being taken for the start of an id.
const minIDPrefix = 8

// IsCalled reports whether text is the start of the id, or one of the device's names, in any letter case.
func (id DeviceID) IsCalled(text string, names ...string) bool {
	return len(text) >= minIDPrefix && strings.HasPrefix(string(id), strings.ToLower(text)) ||
		text != "" && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, text) })
}

func isHex(s string, length int) bool {
	return len(s) == length && strings.Trim(s, "0123456789abcdef") == ""
}
