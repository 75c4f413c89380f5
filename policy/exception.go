package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/guard/live"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy/folder"
)

const maxExceptions = 1000

// exception is one item under exceptions in policy.yaml.
type exception struct {
	At      finding.Position
	Name    string          `yaml:"name" doc:"What reports call it, such as a ticket's number. By default its first lift and end date."`
	Devices []document.Text `yaml:"devices" doc:"Ids of the devices that it is for."`
	Users   []document.Text `yaml:"users" doc:"Accounts that it is for, as the system names them; on every device, unless devices or group narrows that. Only for rules."`
	Group   *document.Text  `yaml:"group" doc:"The group that it is for, in place of devices."`
	Lift    struct {
		Rules    []document.Text `yaml:"rules" doc:"Rules of guard.yaml."`
		Hooks    []document.Text `yaml:"hooks" doc:"Hook files without .json, or FILE/NAME for one named entry."`
		Settings []document.Text `yaml:"settings" doc:"Dotted names of settings, or permissions.deny=RULE for one rule."`
	} `yaml:"lift,required" doc:"The rules, hooks or settings that do not apply."`
	Reason string  `yaml:"reason,required" doc:"Why; auditors read it."`
	Until  endTime `yaml:"until,required" doc:"The last day (UTC), or a time, such as 2027-03-31 or 2027-03-31T17:00:00+01:00."`

	ids     []bundle.DeviceID
	lifts   lifts
	inGroup map[string]lifts // the hooks and settings that it lifts in each group
}

// record describes the part of the exception that needs bundles: its hooks and settings.
func (e *exception) record() bundle.Exception {
	lifted := slices.DeleteFunc(slices.Clone(e.lifts), func(l lift) bool { return l.kind == liftRule })
	return bundle.Exception{Name: e.Name, Lifts: lifted.names(), Reason: e.Reason, Until: e.Until.time}
}

// grant returns the part of the exception that lifts rules, if it has one.
func (e *exception) grant() bundle.Directives {
	grant := &bundle.Grant{Rules: e.lifts.of(liftRule), Devices: e.ids, Exception: true}
	if len(grant.Rules) == 0 {
		return nil
	}
	for _, user := range e.Users {
		grant.Users = append(grant.Users, strings.TrimSpace(user.Value))
	}
	if e.Group != nil {
		grant.Groups = []string{e.Group.Value}
	}
	return bundle.Directives{{Name: e.Name, Reason: e.Reason, Until: e.Until.time, Grant: grant}}
}

// exceptions checks those of policy.yaml, and returns the ones in force, by end time and then name.
func (c *compiler) exceptions(groups map[string]*group, assigned map[bundle.DeviceID]string, now time.Time) (inForce []*exception) {
	if all := c.config.Exceptions; len(all) > maxExceptions {
		c.found.Error(all[maxExceptions].At, document.CodeTooLarge, "remove those that have ended, and merge others", "there are over %d exceptions", maxExceptions)
		return nil
	}
	liftable := map[string]map[liftKind][]string{}
	for name, g := range groups {
		liftable[name] = g.liftable()
	}
	taken, names := map[string]bool{}, sortedKeys(groups)
	for _, e := range c.config.Exceptions {
		switch {
		case !e.prepare(names, taken, &c.config.ids, &c.found):
		case !now.Before(e.Until.time):
			c.found.Warn(e.At, CodeExceptionEnded, "remove it, or give it a new end date", "the exception %s ended on %s, and is left out", e.Name, e.Until.time.Format(time.DateOnly))
		default:
			e.match(e.groups(names, assigned), liftable, &c.found)
			inForce = append(inForce, e)
		}
	}
	slices.SortFunc(inForce, func(a, b *exception) int {
		return cmp.Or(a.Until.time.Compare(b.Until.time), cmp.Compare(a.Name, b.Name))
	})
	return inForce
}

// prepare fills in what is derived, and reports whether the exception is well formed.
func (e *exception) prepare(groups []string, taken map[string]bool, ids *deviceIDs, found *finding.List) bool {
	for i, list := range [][]document.Text{e.Lift.Rules, e.Lift.Hooks, e.Lift.Settings} {
		for _, name := range list {
			kind := []liftKind{liftRule, liftHook, liftSetting}[i]
			if kind == liftHook {
				name.Value = folder.HookName(name.Value)
			}
			e.lifts = append(e.lifts, lift{kind, name})
		}
	}
	for _, device := range e.Devices {
		e.ids = append(e.ids, ids.read(device, found))
	}
	switch e.Reason = strings.TrimSpace(e.Reason); {
	case e.Group != nil && len(e.Devices) > 0, e.Group == nil && len(e.Devices)+len(e.Users) == 0:
		found.Error(e.At, CodeBadException, "give it users, devices or a group, but not both of the last two", "an exception must say whom it is for, in one way")
	case len(e.Users) > 0 && len(e.Lift.Hooks)+len(e.Lift.Settings) > 0:
		found.Error(e.At, CodeBadException, "lift only rules for users", "hooks and settings apply to every user of a device")
	case slices.ContainsFunc(e.Users, func(user document.Text) bool { return !live.IsAccountName(strings.TrimSpace(user.Value)) }):
		found.Error(e.At, CodeBadException, "list each account by the name that policyd why prints; for every user, give only devices or a group", "a user's name is empty, a list or a pattern")
	case len(e.lifts) == 0:
		found.Error(e.At, CodeBadException, "list rules, hooks or settings under lift", "the exception lifts nothing")
	case e.Reason == "":
		found.Error(e.At, CodeBadException, "say why it is needed", "the exception has no reason")
	case taken[e.Name]:
		found.Error(e.At, CodeBadException, "rename one", "two exceptions are named %q", e.Name)
	default:
		e.Name = cmp.Or(e.Name, e.defaultName(taken))
		taken[e.Name] = true
		return !slices.Contains(e.ids, "") && (e.Group == nil || checkGroup(*e.Group, groups, found))
	}
	return false
}

func (e *exception) defaultName(taken map[string]bool) string {
	stem := e.lifts[0].Value + "-until-" + e.Until.time.Format(time.DateOnly)
	name := stem
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name
}

// groups lists those that the exception's devices may be in. Only an assignment tells which one a device is in.
func (e *exception) groups(all []string, assigned map[bundle.DeviceID]string) (groups []string) {
	if e.Group != nil {
		return []string{e.Group.Value}
	}
	if len(e.ids) == 0 {
		return all
	}
	for _, id := range e.ids {
		if assigned[id] == "" {
			return all
		}
		groups = append(groups, assigned[id])
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// match finds what each lift names in each group. A lift that names nothing anywhere is a slip.
func (e *exception) match(groups []string, liftable map[string]map[liftKind][]string, found *finding.List) {
	e.inGroup = map[string]lifts{}
	for _, l := range e.lifts {
		matched := false
		for _, group := range groups {
			_, has := slices.BinarySearch(liftable[group][l.kind], l.Value)
			if matched = matched || has; has && l.kind != liftRule {
				e.inGroup[group] = append(e.inGroup[group], l)
			}
		}
		if !matched {
			found.Error(l.At, CodeBadException, finding.Suggest(l.Value, liftable[groups[0]][l.kind]), "the policy of these devices has no %s %q to lift", l.kind, l.Value)
		}
	}
}
