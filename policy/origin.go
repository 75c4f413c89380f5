package policy

import (
	"strings"

	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy/declarative"
)

// OriginKind is the kind of thing that an [Origin] is about.
type OriginKind string

// The kinds of origin.
const (
	OfHook    OriginKind = "hook"
	OfSetting OriginKind = "setting"
	OfFile    OriginKind = "file"
)

// Origin says where one part of a group's policy was written. It is no part of a bundle, whose digest must not
// change with the layout of a file.
type Origin struct {
	Kind OriginKind `json:"kind"`
	// Name is "EVENT NAME" for a hook, the dotted name for a setting, and the path within the group for a file.
	Name string           `json:"name"`
	At   finding.Position `json:"at"`
}

func (g *group) origins() (origins []Origin) {
	for _, h := range g.hooks {
		origins = append(origins, Origin{OfHook, string(h.Event) + " " + h.Name, h.Node.At})
	}
	addSettings := func(settings *document.Node, prefix string) {
		eachSetting(settings, nil, func(path []string, value *document.Node) {
			if len(value.Members) == 0 {
				origins = append(origins, Origin{OfSetting, prefix + strings.Join(path, "."), value.At})
			}
		})
	}
	addSettings(g.merged, "")
	for _, c := range g.clients {
		addSettings(c.merged, c.prefix())
	}
	for _, name := range g.paths {
		if declarative.Owns(name) || isShipped(name) {
			origins = append(origins, Origin{OfFile, name, finding.Start(g.files[name].Name)})
		}
	}
	return origins
}
