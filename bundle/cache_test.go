package bundle_test

import (
	"bytes"
	"testing"

	"example.com/policyd/bundle"
	"example.com/policyd/sync/object"
)

func TestACacheFetchesAndHoldsASharedFileOnce(t *testing.T) {
	index := bundle.Index{Targets: map[bundle.OS]bundle.Target{bundle.Linux: {}, bundle.MacOS: {}, bundle.Windows: {}}}
	large := append(bytes.Repeat([]byte("a"), bundle.MaxObjectSize), "and more"...)
	var cache bundle.Cache
	var read []*bundle.Bundle
	fetches := map[bundle.Digest]int{}
	for _, own := range []string{"one", "two"} {
		built, err := bundle.Build(index, []bundle.Source{{Path: "empty"}, {Path: "large", Data: large}, {Path: "own", Data: []byte(own)}, {Path: "small", Data: []byte("small")}})
		if err != nil {
			t.Fatal(err)
		}
		stored := object.SetOf(map[bundle.Digest]*bundle.Bundle{built.Digest: built})
		b, err := cache.Open(built.Raw, stored.Fetch)
		if err != nil {
			t.Fatal(err)
		}
		err = cache.Load(b, func(objects []bundle.Object) ([][]byte, error) {
			for _, o := range objects {
				if fetches[o.SHA256]++; fetches[o.SHA256] > 1 {
					t.Errorf("an object of %d bytes is fetched again", o.Size)
				}
			}
			return stored.Fetch(objects)
		})
		if err != nil || !bytes.Equal(b.Whole(), built.Whole()) {
			t.Fatalf("bundle %s is read otherwise than it was built: %v", own, err)
		}
		read = append(read, b)
	}
	if &read[0].Contents[1][0] != &read[1].Contents[1][0] {
		t.Error("each bundle has its own copy of the large file")
	}
}
