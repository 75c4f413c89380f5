package diff

import (
	"example.com/policyd/bundle"
	"example.com/policyd/policy/declarative"
)

// Describes reports whether a file must be loaded for [Policies] and [Show] to list every part. Other files only add patches.
func Describes(f bundle.File) bool { return f.Path == declarative.RulesPath }
