//go:build linux

// Command bench measures the real programs, each beside its peer or its target.
//
//	go run ./bench [-list] [-devices N] [NAME...]
//
// A name selects the benchmarks that start with it. They need Linux, and an idle machine.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// benchmark is one named measurement.
type benchmark struct {
	name, about string
	measure     func(*run)
}

// benchmarks holds them all. Each file adds its own, in its init function.
var benchmarks []benchmark

func add(name, about string, measure func(*run)) {
	benchmarks = append(benchmarks, benchmark{name, about, measure})
}

func main() {
	if peer := peers[os.Getenv(peerVariable)]; peer != nil {
		fmt.Fprintln(os.Stderr, peer(os.Args[1:]))
		os.Exit(1)
	}
	list := flag.Bool("list", false, "list the benchmarks")
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(benchmarks, func(b benchmark) bool { return strings.HasPrefix(b.name, name) }) {
			fmt.Fprintf(os.Stderr, "there is no benchmark %q: see -list\n", name)
			os.Exit(2)
		}
	}
	// They run as tests, so that they can use the end-to-end tests' rig.
	var tests []testing.InternalTest
	for _, b := range benchmarks {
		if flag.NArg() > 0 && !slices.ContainsFunc(flag.Args(), func(name string) bool { return strings.HasPrefix(b.name, name) }) {
			continue
		}
		if *list {
			fmt.Printf("%-16s %s\n", b.name, b.about)
		}
		tests = append(tests, testing.InternalTest{Name: b.name, F: b.run})
	}
	if !*list {
		tests = append(tests, testing.InternalTest{Name: "summary", F: sumUp})
		testing.Main(func(_, _ string) (bool, error) { return true, nil }, tests, nil, nil)
	}
}

func (b benchmark) run(t *testing.T) {
	heading(b.name, b.about)
	defer func() {
		if t.Skipped() {
			fmt.Println("\nSkipped, for lack of a tool or privilege: see .ci/run")
		}
	}()
	b.measure(&run{t})
}
