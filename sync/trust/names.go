package trust

import "example.com/policyd/bundle"

// KeyNames spells keys for people, with the holders that this root names.
func (r *Root) KeyNames(ids ...string) (names []string) {
	for _, id := range ids {
		name := "key " + bundle.Digest(id).Short()
		if holder := r.Names[id]; holder != "" {
			name += " (" + holder + ")"
		}
		names = append(names, name)
	}
	return names
}
