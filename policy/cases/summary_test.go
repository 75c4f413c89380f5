package cases

import (
	"strings"
	"testing"

	"example.com/policyd/bundle"
)

func TestSummaryListsOnlyWhatNeedsAttention(t *testing.T) {
	linux := []bundle.OS{bundle.Linux}
	results := &Results{Cases: []*Result{
		{Name: "fine", Groups: []string{"a"}, Systems: linux, Status: Passed},
		{Name: "odd", Groups: []string{"a"}, Systems: linux, Status: Passed, Warnings: []string{"W"}},
		{Name: "broken", Groups: []string{"a"}, Systems: linux, Status: Failed},
		{Name: "broken", Groups: []string{"b"}, Systems: linux, Status: Failed},
		{Name: "broken", Groups: []string{"c"}, Systems: []bundle.OS{bundle.Windows}, Status: Failed},
	}}
	const want = `ok       odd (a; linux)
         warning: W
FAIL     broken (a, b; linux)
FAIL     broken (c; windows)
Tests: 2 passed, 3 failed, 0 not run
`
	var got strings.Builder
	if results.WriteSummary(&got); got.String() != want {
		t.Errorf("got:\n%s", &got)
	}
}
