package report

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
)

func TestSpoolSortsMoreThanItHolds(t *testing.T) {
	var s spool
	const count = 3 * runSize / 1000
	rowOf := func(i int) []byte { return append(fmt.Append(nil, i), make([]byte, 1000)...) }
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(count) {
		if err := s.add(fmt.Sprintf("%06d", i), rowOf(i)); err != nil || s.size > runSize {
			t.Fatalf("holds %d bytes: %v", s.size, err)
		}
	}
	next := 0
	err := s.each(func(key, row []byte) {
		if !bytes.Equal(row, rowOf(next)) {
			t.Fatalf("row %d has key %s", next, key)
		}
		next++
	})
	if err != nil || next != count || s.close() != nil {
		t.Fatalf("read %d of %d rows: %v", next, count, err)
	}
	if _, err := os.Stat(s.file.Name()); err == nil {
		t.Error("the temporary file is still there")
	}
}
