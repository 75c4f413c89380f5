package diff

import (
	"fmt"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/policy/declarative"
)

// reach has a byte for each group, with a bit for each of [bundle.Systems].
type reach []byte

func (r reach) add(other reach) {
	for i, systems := range other {
		r[i] |= systems
	}
}

// scopes gathers the groups that have the same systems.
func (r reach) scopes(groups []string) map[byte]Section {
	scopes := map[byte]Section{}
	for i, systems := range r {
		if systems == 0 {
			continue
		}
		scope := Section{Groups: append(scopes[systems].Groups, groups[i])}
		for bit, system := range bundle.Systems() {
			if systems&(1<<bit) != 0 {
				scope.Systems = append(scope.Systems, system)
			}
		}
		scopes[systems] = scope
	}
	return scopes
}

// block is the changes to one piece of a bundle, such as its rules. Groups and systems that share the piece share the block.
type block struct {
	changes []Change
	reach   reach
}

// comparison compares each pair of pieces once.
type comparison struct {
	blocks  map[[2]any]*block
	reached []*block
	rules   map[rulesPiece]*compiledRules
}

// The pieces, each as a key that holds or identifies all of its content.
type (
	rulesPiece     bundle.Digest
	filesPiece     struct{ list *bundle.File } // bundles with the same files usually share their list
	documentsPiece struct{ hooks, otherClients string }
)

func (c *comparison) block(before, after any, changes func() []Change) *block {
	key := [2]any{before, after}
	if c.blocks[key] == nil {
		c.blocks[key] = &block{changes: changes()}
	}
	return c.blocks[key]
}

// bundles returns the blocks for each of [bundle.Systems]. Either bundle may be nil.
func (c *comparison) bundles(before, after *bundle.Bundle) (bySystem [][]*block) {
	both := before != nil && after != nil
	if both && before.Digest == after.Digest {
		return nil
	}
	sides := func(add func(*parts, *bundle.Bundle)) (old, current parts) {
		if before != nil {
			add(&old, before)
		}
		if after != nil {
			add(&current, after)
		}
		return old, current
	}
	rules := c.block(rulesOf(before), rulesOf(after), func() []Change { return compare(sides((*parts).addRules)) })
	files := c.block(filesOf(before), filesOf(after), func() []Change {
		changes := compareFiles(before, after)
		if len(rules.changes) > 0 {
			return slices.DeleteFunc(changes, func(c Change) bool { return holdsRules(c.Name) })
		}
		return changes
	})
	notes := new(block)
	if note := c.compiledRules(after).cannotAsk(after); note != "" && note != c.compiledRules(before).cannotAsk(before) {
		notes.changes = []Change{{Action: Added, Kind: Note, After: note}}
	}
	for _, system := range bundle.Systems() {
		documents := c.block(documentsOf(before, system), documentsOf(after, system), func() []Change {
			old, current := sides(func(p *parts, b *bundle.Bundle) {
				p.addHooks(b.Targets[system])
				p.addClients(b.Targets[system])
			})
			return append(compare(old, current), compareOrder(old, current)...)
		})
		rest := compare(sides(func(p *parts, b *bundle.Bundle) {
			p.addCopilotSettings(b.Targets[system])
			p.addOptions(b, system)
			p.addStrayCopies(b.Targets[system], c.compiledRules(b))
		}))
		bySystem = append(bySystem, []*block{rules, notes, files, documents, {changes: rest}})
	}
	if both && !slices.ContainsFunc(slices.Concat(bySystem...), func(b *block) bool { return len(b.changes) > 0 }) {
		form := &block{changes: []Change{{Action: Changed, Kind: SmokeTest, Name: "calls, or the form of the bundle"}}}
		return slices.Repeat([][]*block{{form}}, len(bySystem))
	}
	return bySystem
}

func rulesOf(b *bundle.Bundle) rulesPiece {
	if b == nil {
		return ""
	}
	compiled, _ := b.Content(declarative.RulesPath)
	return rulesPiece(bundle.Sum(compiled))
}

func filesOf(b *bundle.Bundle) filesPiece {
	if b == nil || len(b.Files) == 0 {
		return filesPiece{}
	}
	return filesPiece{&b.Files[0]}
}

func documentsOf(b *bundle.Bundle, system bundle.OS) documentsPiece {
	if b == nil {
		return documentsPiece{}
	}
	documents := b.Targets[system].Documents
	piece := documentsPiece{hooks: documents[client.CopilotHooks]}
	for _, spec := range client.Slots() {
		if text := documents[spec.Slot]; text != "" && !spec.CopiesRules && spec.Slot != client.CopilotHooks && spec.Slot != client.CopilotSettings {
			piece.otherClients += fmt.Sprintln(spec.Slot, len(text)) + text
		}
	}
	return piece
}

func compareFiles(before, after *bundle.Bundle) []Change {
	files := compare(fileParts(before), fileParts(after))
	for i, change := range files {
		if change.Action == Changed && !holdsRules(change.Name) {
			old, hasOld := before.Content(change.Name)
			current, hasCurrent := after.Content(change.Name)
			if hasOld && hasCurrent && isText(old) && isText(current) {
				files[i].Patch = patch(string(old), string(current))
			}
		}
	}
	return files
}
