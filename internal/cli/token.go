package cli

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/policyd/internal/textfile"
	"example.com/policyd/problem"
)

const maxTokenSize = 16 << 10

// ReadToken reads a secret from a file, or from standard input for "-". No secret is an argument, which others could see.
func ReadToken(cmd *cobra.Command, file string) (string, error) {
	const remedy = "give --token-file the name of a file that holds the token, not the token itself"
	source := cmd.InOrStdin()
	if file != "-" {
		opened, err := os.Open(file)
		if pathErr, ok := errors.AsType[*os.PathError](err); ok {
			return "", problem.New("bad-token", remedy, "cannot open the token file: %w", pathErr.Err) // the "name" may be the secret
		}
		defer opened.Close()
		source = opened
	}
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(source), maxTokenSize))
	token := strings.TrimSpace(string(text))
	if err == nil && token == "" {
		return "", problem.New("bad-token", remedy, "the token file is empty")
	}
	return token, err
}
