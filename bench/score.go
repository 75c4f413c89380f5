//go:build linux

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/policyd/testkit/rig"
)

var labelledFile = flag.String("labelled", "bench/testdata/labelled.jsonl", `for guard and score: a JSON Lines file of {"command", "shell", "kind", "harmful"}`)

func init() {
	add("score", "errors on the commands in the file that -labelled names", score)
}

// labelled is a command with its right verdict. Hooks only read it.
type labelled struct {
	Command, Shell, Kind string
	Harmful              bool
}

func (r *run) readLabelled() (rows []labelled) {
	for number, line := range strings.Split(rig.ReadFile(r, *labelledFile), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		var row struct {
			labelled
			Harmful *bool
		}
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			r.Fatalf("%s:%d: %v", *labelledFile, number+1, err)
		}
		if row.Command == "" || row.Kind == "" || row.Harmful == nil || row.Shell != "bash" && row.Shell != "powershell" {
			r.Fatalf(`%s:%d: give command, kind, harmful, and a shell of "bash" or "powershell"`, *labelledFile, number+1)
		}
		row.labelled.Harmful = *row.Harmful
		rows = append(rows, row.labelled)
	}
	return rows
}

// tally counts some commands, and the wrong verdicts on them.
type tally struct{ rows, ours, theirs int }

func (t tally) plus(other tally) tally {
	return tally{t.rows + other.rows, t.ours + other.ours, t.theirs + other.theirs}
}

func (t tally) print(what string) {
	share := func(wrong int) string {
		return fmt.Sprintf("%d of %d (%.1f%%)", wrong, t.rows, 100*float64(wrong)/float64(t.rows))
	}
	if t.rows > 0 {
		line(what, share(t.ours), safetyNet+": "+share(t.theirs), "", "")
	}
}

func score(r *run) {
	rows, c, copilot := r.readLabelled(), r.newGuardPair(), dialects[0]
	missed, stopped := map[string]tally{}, map[string]tally{}
	var errors []string
	for _, row := range rows {
		one, counts, fault := tally{rows: 1}, stopped, "falsely stopped"
		if row.Harmful {
			counts, fault = missed, "missed"
		}
		if stops, _ := c.stops(c.guard("preToolUse", copilot), copilot, row); stops != row.Harmful {
			one.ours, errors = 1, append(errors, fmt.Sprintf("- %s (%s, %s): %q", fault, row.Kind, row.Shell, row.Command))
		}
		if stops, _ := c.stops(c.peer(copilot), copilot, row); stops != row.Harmful {
			one.theirs = 1
		}
		counts[row.Kind] = counts[row.Kind].plus(one)
	}
	printByKind("harmful commands missed", missed)
	printByKind("look-alikes stopped", stopped)
	fmt.Printf("\nThe guard's errors: %d\n%s\n", len(errors), strings.Join(errors, "\n"))
}

func printByKind(what string, counts map[string]tally) {
	var all tally
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		counts[kind].print(kind + ": " + what)
		all = all.plus(counts[kind])
	}
	all.print("all " + what)
}
