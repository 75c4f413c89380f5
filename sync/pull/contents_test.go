package pull

import (
	"testing"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
)

// The installer counts on this check: it compares bytes, and reports the index's digests.
func TestSignedBundleWhoseFilesBelieItsIndexIsRefused(t *testing.T) {
	index := bundle.Index{Targets: map[bundle.OS]bundle.Target{bundle.Linux: {}, bundle.MacOS: {}, bundle.Windows: {}}}
	b, err := bundle.Build(index, []bundle.Source{{Path: "scripts/check.sh", Data: []byte("exit 0\n")}})
	if err != nil {
		t.Fatal(err)
	}
	fetch := func(string, int64) ([]byte, error) { return b.Raw, nil }
	if _, err := fetchBundle(fetch, b.Digest, int64(len(b.Raw))); err != nil {
		t.Fatal(err)
	}
	b.Contents[0][5] = '1'
	if _, err := fetchBundle(fetch, bundle.Sum(b.Raw), int64(len(b.Raw))); !problem.Is(err, bundle.CodeMalformed) {
		t.Errorf("got %v", err)
	}
}
