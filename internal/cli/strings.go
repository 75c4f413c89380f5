package cli

// Strings returns names of any string type as plain ones, to join or to suggest from.
func Strings[S ~string](names []S) []string {
	plain := make([]string, len(names))
	for i, name := range names {
		plain[i] = string(name)
	}
	return plain
}
