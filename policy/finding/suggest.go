package finding

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the choice that word most likely misspells, or "" if none is close.
func Nearest(word string, choices []string) string {
	plain := strings.NewReplacer("_", "", "-", "")
	word = plain.Replace(strings.ToLower(word))
	nearest, least := "", min(len(word)/4+1, 4)+1
	for _, choice := range choices {
		candidate := plain.Replace(strings.ToLower(choice))
		if max(len(word)-len(candidate), len(candidate)-len(word)) >= least {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, candidate); distance < least {
			nearest, least = choice, distance
		}
	}
	return nearest
}

// Suggest words the fix for a word that is not among the choices.
func Suggest(word string, choices []string) string {
	const mostListed = 30
	switch nearest := Nearest(word, choices); {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(choices) == 0:
		return "remove it"
	case len(choices) > mostListed:
		return "use one of: " + strings.Join(choices[:mostListed], ", ") + ", ..."
	}
	return "use one of: " + strings.Join(choices, ", ")
}
