package trust

import (
	"fmt"
	"slices"
	"time"

	"example.com/policyd/bundle"
)

// KeyName spells a key for people: "key 1a2b3c4d5e6f (ci)". holder may be empty.
func KeyName(id, holder string) string {
	name := "key " + bundle.Digest(id).Short()
	if holder != "" {
		name += " (" + holder + ")"
	}
	return name
}

// KeyNames spells keys with the holders that this root names.
func (r *Root) KeyNames(ids ...string) (names []string) {
	for _, id := range ids {
		names = append(names, KeyName(id, r.Names[id]))
	}
	return names
}

// KeyLabel spells a key with its role: "publisher key 1a2b3c4d5e6f (ci)".
func (r *Root) KeyLabel(kind KeyRole, id string) string {
	return string(kind) + " " + KeyName(id, r.Names[id])
}

// ChangesSince says in words how this root differs from an earlier one.
func (r *Root) ChangesSince(old *Root) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	without := func(ids, others []string) []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(others, id) })
	}
	for _, kind := range []KeyRole{RootKey, PublisherKey, ServerKey} {
		was, is := old.Role(kind), r.Role(kind)
		for _, id := range without(is.KeyIDs, was.KeyIDs) {
			add("add %s", r.KeyLabel(kind, id))
		}
		for _, id := range without(was.KeyIDs, is.KeyIDs) {
			add("retire %s", old.KeyLabel(kind, id))
		}
		for _, id := range was.KeyIDs {
			if slices.Contains(is.KeyIDs, id) && old.Names[id] != r.Names[id] {
				add("rename %s to %q", old.KeyLabel(kind, id), r.Names[id])
			}
		}
		if was.Threshold != is.Threshold {
			add("require %d of %d %s keys, where %d would do", is.Threshold, len(is.KeyIDs), kind, was.Threshold)
		}
	}
	for _, id := range without(r.Stolen, old.Stolen) {
		add("void the receipts of server %s", KeyName(id, ""))
	}
	for _, id := range without(old.Stolen, r.Stolen) {
		add("accept again the receipts of stolen server %s", KeyName(id, ""))
	}
	if old.Floor != r.Floor {
		add("refuse releases below %d", r.Floor)
	}
	add("trust root %d lasts until %s, or release %d", r.Version(), r.Expires().Format(time.DateOnly), r.Ceiling)
	return lines
}
