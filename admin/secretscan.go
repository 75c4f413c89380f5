package admin

import (
	"bytes"
	"encoding/pem"
	"regexp"
	"strings"
	"sync"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
)

// ownSecret matches a key file of ours, an API token and a join token.
var ownSecret = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"sealed":\s*\{\s*"kdf"|\bpdt_[A-Z2-7]{26}\b|\bpolicyd1\.eyJ[\w-]{100}`)
})

// refuseSecrets keeps keys and tokens out of a bundle, whose files every user of every device can read.
// It skips the files that were searched, and adds the others to them.
func refuseSecrets(b *bundle.Bundle, searched map[bundle.Digest]bool) error {
	for i, content := range b.Contents {
		if searched[b.Files[i].SHA256] {
			continue
		}
		if searched[b.Files[i].SHA256] = true; holdsSecret(content) {
			return problem.New("secret-in-policy", "take it out of the policy folder, and replace it if it was committed",
				"%s holds a private key or a token, which every user of every device could read; nothing was published", b.Files[i].Path)
		}
	}
	return nil
}

// holdsSecret looks for a whole key. A PEM header alone, as in a script that scans for keys, does not count.
func holdsSecret(content []byte) bool {
	has := func(text string) bool { return bytes.Contains(content, []byte(text)) }
	for block, rest := pem.Decode(bytes.TrimPrefix(content, []byte("\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
		if strings.Contains(block.Type, "PRIVATE KEY") && len(block.Bytes) >= 32 {
			return true
		}
	}
	return (has(`"sealed"`) || has("pdt_") || has("policyd1.")) && ownSecret().Match(content)
}
