package admin

import (
	"cmp"
	"slices"
	"strings"

	"example.com/policyd/problem"
	"example.com/policyd/sync/trust"
)

// minKeyIDPrefix keeps a short name from being taken for the start of a key's id.
const minKeyIDPrefix = 6

// TrustedKey is a key that a root names.
type TrustedKey struct {
	ID   string        `json:"id"`
	Role trust.KeyRole `json:"role"`
	Name string        `json:"name,omitempty"`
	Held string        `json:"held,omitempty"` // the file or KMS reference, if it is this admin's
}

// TrustedKeys is all the keys that a root names.
type TrustedKeys []TrustedKey

// TrustedKeys lists a root's keys, and marks those that this home has.
func (h Home) TrustedKeys(root *trust.Root) (keys TrustedKeys, err error) {
	own, err := h.Keys()
	for _, role := range []trust.KeyRole{trust.RootKey, trust.PublisherKey, trust.ServerKey} {
		for _, id := range root.Role(role).KeyIDs {
			key := TrustedKey{ID: id, Role: role, Name: root.Names[id]}
			if i := slices.IndexFunc(own, func(k Key) bool { return k.ID == id }); i >= 0 {
				key.Held = cmp.Or(own[i].KMS, h.KeyFile(own[i]))
			}
			keys = append(keys, key)
		}
	}
	return keys, err
}

// Find returns the one key that has this id, name or role.
func (keys TrustedKeys) Find(text string) (TrustedKey, error) {
	return keys.where(func(k TrustedKey) bool { return k.isCalled(text) || k.hasRole(text) }).only(text)
}

// FindOwn is [TrustedKeys.Find], except that a role means this admin's own key of that role, if they have one.
// It is an error if the text also names other keys, and not that one.
func (keys TrustedKeys) FindOwn(text string) (TrustedKey, error) {
	ofRole := keys.where(func(k TrustedKey) bool { return k.hasRole(text) })
	if own := ofRole.where(func(k TrustedKey) bool { return k.Held != "" }); len(own) > 0 {
		ofRole = own
	}
	named := keys.where(func(k TrustedKey) bool { return k.isCalled(text) })
	if len(ofRole) == 1 && (len(named) == 0 || slices.Contains(named, ofRole[0])) {
		return ofRole[0], nil
	}
	return keys.Find(text)
}

func (k TrustedKey) hasRole(text string) bool { return strings.EqualFold(string(k.Role), text) }

func (k TrustedKey) isCalled(text string) bool {
	return len(text) >= minKeyIDPrefix && strings.HasPrefix(k.ID, strings.ToLower(text)) || text != "" && strings.EqualFold(k.Name, text)
}

func (keys TrustedKeys) where(keep func(TrustedKey) bool) TrustedKeys {
	return slices.DeleteFunc(slices.Clone(keys), func(k TrustedKey) bool { return !keep(k) })
}

func (keys TrustedKeys) only(text string) (TrustedKey, error) {
	switch len(keys) {
	case 0:
		return TrustedKey{}, problem.New("usage", "give one of the ids that policyctl keys lists", "%q names no key that the fleet trusts", text)
	case 1:
		return keys[0], nil
	}
	var labels []string
	for _, k := range keys {
		labels = append(labels, string(k.Role)+" "+trust.KeyName(k.ID, k.Name))
	}
	return TrustedKey{}, problem.New("ambiguous", "give the id of the one that you mean", "%q could mean %s; nothing was changed", text, strings.Join(labels, ", or "))
}
