package main

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"
)

// run is a benchmark under way. Its figures are printed as they come.
type run struct{ *testing.T }

// quantity is a time, a size or a count.
type quantity interface{ ~int | ~int64 }

// size is a number of bytes.
type size int64

func (s size) String() string {
	if s < 1<<20 {
		return fmt.Sprintf("%.1f KiB", float64(s)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(s)/(1<<20))
}

func show(value any) string {
	d, ok := value.(time.Duration)
	switch {
	case !ok:
		return fmt.Sprint(value)
	case d < time.Second:
		return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func line(what string, value any, note string) {
	fmt.Printf("  %-60s %12s  %s\n", what, show(value), note)
}

// figure prints a figure that has no target.
func figure(what string, value any) { line(what, value, "") }

// within prints a figure beside the most that it should be.
func within[Q quantity](what string, value, most Q) {
	line(what, value, fmt.Sprintf("target %s: %s", show(most), verdict(value <= most)))
}

// beside prints a figure with its peer's, and their ratio. The target is the largest good ratio, or 0 for none.
func beside[Q quantity](what string, ours Q, peer string, theirs Q, target float64) {
	ratio := float64(ours) / float64(theirs)
	note := fmt.Sprintf("%.2fx of %s (%s)", ratio, peer, show(theirs))
	if target > 0 {
		note += fmt.Sprintf("; target %.2fx: %s", target, verdict(ratio <= target))
	}
	line(what, ours, note)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// percentile returns the sample that p percent are below; 50 is the median.
func percentile[T cmp.Ordered](samples []T, p int) T {
	return slices.Sorted(slices.Values(samples))[min(len(samples)*p/100, len(samples)-1)]
}

// timed returns how long a job takes.
func timed(job func()) time.Duration {
	start := time.Now()
	job()
	return time.Since(start)
}

func (r *run) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
