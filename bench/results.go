//go:build linux

package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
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
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// heading starts a benchmark's table. The output is Markdown, for docs/performance.md.
func heading(name, about string) {
	fmt.Printf("\n`%s`: %s\n\n| Figure | Ours | Beside | Ratio | Target |\n|---|--:|---|--:|---|\n", name, about)
}

// targets holds the figures that have one, by their verdict.
var targets = map[string][]string{}

func line(what string, value any, peers, ratio, target string) {
	if _, judged, has := strings.Cut(target, ": "); has {
		targets[judged] = append(targets[judged], what)
	}
	fmt.Printf("| %s | %s | %s | %s | %s |\n", what, show(value), peers, ratio, target)
}

// figure prints a figure that has no target.
func figure(what string, value any) { line(what, value, "", "", "") }

// within prints a figure beside the most that it should be.
func within[Q quantity](what string, value, most Q) {
	line(what, value, "", "", show(most)+": "+verdict(value <= most))
}

// beside prints a figure with its peer's, and their ratio. The target is the largest good ratio, or 0 for none.
func beside[Q quantity](what string, ours Q, peer string, theirs Q, target float64) {
	besideBest(what, ours, map[string]Q{peer: theirs}, target)
}

// besideBest is beside for several peers. The ratio is to the best of them, which is listed first.
func besideBest[Q quantity](what string, ours Q, peers map[string]Q, target float64) {
	names := slices.SortedFunc(maps.Keys(peers), func(a, b string) int { return cmp.Compare(peers[a], peers[b]) })
	ratio, goal := float64(ours)/float64(peers[names[0]]), ""
	for i, name := range names {
		names[i] = name + ": " + show(peers[name])
	}
	if target > 0 {
		goal = fmt.Sprintf("%.2f: %s", target, verdict(ratio <= target))
	}
	line(what, ours, strings.Join(names, "; "), fmt.Sprintf("%.2f", ratio), goal)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// sumUp ends the output.
func sumUp(*testing.T) {
	missed := targets[verdict(false)]
	fmt.Printf("\nTargets: %d met, %d missed\n", len(targets[verdict(true)]), len(missed))
	for _, what := range missed {
		fmt.Println("-", what)
	}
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
