//go:build linux

package main

import (
	"fmt"
	"testing"
	"time"

	"example.com/policyd/testkit/rig"
)

func init() {
	add("commands", "CPU for each command at ten times the usual size, with the server's for its requests", commands)
}

// commands gives each round a new copy of the company, as most commands change something.
func commands(r *run) {
	const rounds = 3
	var names []string
	spent, pasts := map[int]map[string]costs{1: {}, 10: {}}, map[int]*rig.Company{1: r.companyWithReleases(5), 10: r.companyWithReleases(50)}
	for round := range rounds {
		for _, scale := range []int{1, 10} {
			ok := r.Run(fmt.Sprint("scale ", scale), func(t *testing.T) {
				d := (&run{t}).newWorkday(pasts[scale], scale, spent[scale])
				d.work(round == rounds-1)
				names = d.names
			})
			if !ok {
				return
			}
		}
	}
	for _, name := range names {
		beside("`"+name+"`", spent[10][name].median().cpu, "usual", spent[1][name].median().cpu, 10)
	}
	otherShapes(r)
}

// otherShapes times `policyctl test`, which compiles too, on policies that grow in other ways.
func otherShapes(r *run) {
	for _, shape := range []struct {
		name string
		grow func(c *company, scale int)
	}{
		{"2,000 files of 10 kB", func(c *company, scale int) { c.files = 200 * scale }},
		{"1,000 exceptions that lift hooks", func(c *company, scale int) { c.exceptions, c.liftHooks = 100*scale, true }},
		{"2,000 rules and tests, no groups", func(c *company, scale int) { c.groups, c.rules, c.tests = 0, 200*scale, 200*scale }},
		{"every pack and client", func(c *company, scale int) {
			*c = usualCompany(scale)
			c.everything = true
		}},
		{"a hook and a script in each group", func(c *company, scale int) {
			*c = usualCompany(scale)
			c.groupHooks = true
		}},
	} {
		var medians []time.Duration
		for _, scale := range []int{1, 10} {
			c, dir := usualCompany(1), r.TempDir()
			shape.grow(&c, scale)
			rig.WriteFiles(r, dir, c.policy())
			spent := make(costs, 3)
			for i := range spent {
				spent[i], _ = r.measure(rig.Command(r, nil, "policyctl", "test", dir))
			}
			medians = append(medians, spent.median().cpu)
		}
		beside("`policyctl test`: "+shape.name, medians[1], "a tenth", medians[0], 10)
	}
}
