package declarative

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"example.com/policyd/guard/event"
	"example.com/policyd/guard/packs"
	"example.com/policyd/guard/rules"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
)

const builtInSource = "built-in"

// packSpec is a file of package packs.
type packSpec struct {
	About    string              `yaml:"about,required"`
	Defaults conditions          `yaml:"defaults"` // for each case that names a program and no paths
	Lists    *document.Node      `yaml:"lists"`    // a place for YAML anchors
	Rules    map[string]ruleSpec `yaml:"rules,required"`
}

// Pack is a set of rules that guard.yaml turns on by name.
type Pack struct {
	Name  string     `json:"name"`
	About string     `json:"about"`
	Rules []RuleInfo `json:"-"`
}

// Packs returns them all. A fault in one is a fault of this program, which its tests find.
var Packs = sync.OnceValue(func() (all []Pack) {
	var found finding.List
	for _, name := range packs.Names() {
		var spec packSpec
		document.ReadYAML(name+".yaml", packs.Source(name), &found).Decode(&spec, &found)
		pack := Pack{Name: name, About: spec.About}
		for _, ruleName := range slices.Sorted(maps.Keys(spec.Rules)) {
			pack.Rules = append(pack.Rules, spec.Rules[ruleName].withDefaults(spec.Defaults).convert(ruleName, name, &found))
		}
		all = append(all, pack)
	}
	if len(found) > 0 {
		panic(fmt.Sprintf("the packs have faults: %+v", found))
	}
	return all
})

func (r ruleSpec) withDefaults(defaults conditions) ruleSpec {
	r.Any, r.conditions = r.cases(), conditions{Program: r.Program}
	for i, c := range r.Any {
		if len(c.Program) > 0 && len(c.Paths) == 0 {
			r.Any[i] = defaults.narrow(c)
		}
	}
	return r
}

// shippedRules returns the built-in rules, and then those of some packs.
func shippedRules(packNames []string) (all []RuleInfo) {
	for _, line := range rules.BuiltIn() {
		if last := len(all) - 1; last < 0 || all[last].Name != line.Name {
			rule := RuleInfo{Name: line.Name, Source: builtInSource, Action: event.Deny, Reason: line.Reason}
			rule.Matches, rule.Passes = rules.BuiltInExamples(line.Name)
			all = append(all, rule)
		}
		all[len(all)-1].cases = append(all[len(all)-1].cases, line)
	}
	if len(packNames) == 0 { // a policy without packs does not pay for reading them
		return all
	}
	for _, pack := range Packs() {
		if slices.Contains(packNames, pack.Name) {
			all = append(all, pack.Rules...)
		}
	}
	return all
}

// ShippedRules describes the built-in rules and those of every pack.
func ShippedRules() []RuleInfo {
	all := shippedRules(packs.Names())
	for i, rule := range all {
		all[i] = rule.described()
	}
	return all
}

// StandardRules returns [ShippedRules] as the guard takes them.
func StandardRules() (all []rules.Rule) {
	for _, rule := range shippedRules(packs.Names()) {
		all = append(all, rule.compiled()...)
	}
	return all
}

// adjustedPack returns the pack whose rule an entry adjusts, or "". An entry with conditions of its own is the admin's rule, whatever its name.
func (r ruleSpec) adjustedPack(name string) string {
	if !r.namesNothing() || len(r.Any) > 0 {
		return ""
	}
	for _, rule := range shippedRules(packs.Names()) {
		if rule.Name == name {
			return rule.Source
		}
	}
	return ""
}
