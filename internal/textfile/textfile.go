// Package textfile reads text as editors and PowerShell save it.
package textfile

import (
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decoder follows a UTF-8 or UTF-16 byte order mark, and passes other bytes through.
func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Decode returns data as UTF-8 without a byte order mark.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(decoder(), data)
	return text, err
}

// NewReader decodes r as [Decode] does.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, decoder()) }

// Read returns the decoded content of a file.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(data)
}
