package installer

import (
	"path"
	"path/filepath"
	"slices"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/platform"
)

// Beside a file that others may own are a claim, which says that it is ours, and the backup of one that we took over.
const (
	claimSuffix  = ".policyd"
	backupSuffix = ".before-policyd"
)

// document is one slot in one pass: what it should hold, and what was found.
type document struct {
	platform.Place

	content    []byte            // empty if the bundle does not fill the slot
	values     map[string]string // content, as registry values
	inRegistry bool              // the device prefers the registry form
	takeover   bool
	governed   bool // the bundle fills this slot or another of the same client
	// fromMachine means that content is what a pass installed, read back by a user who may not see all that root does.
	fromMachine bool

	folder folder // that holds the file
	state  folder // that holds the spare claim
	keys   keys
	// preferences are those that an MDM forces on macOS, which outrank the file.
	preferences []attest.Source
}

// newDocuments returns a document for each slot of the table, with nothing found yet.
func (p *pass) newDocuments() []*document {
	rendered := p.bundle.Render(platform.OS, p.paths()).Lift(p.directives.Lifted())
	var documents []*document
	for _, place := range p.layout.Places {
		preferred := p.options.SettingsInRegistry
		if place.DropIn {
			preferred = p.options.HooksInRegistry
		}
		documents = append(documents, &document{
			Place: place, content: rendered.Documents[place.Slot], values: rendered.Values[place.Slot],
			inRegistry: preferred && place.Registry.Key != "", takeover: p.bundle.Takeover,
		})
	}
	markGoverned(documents)
	return documents
}

func markGoverned(documents []*document) {
	for _, d := range documents {
		d.governed = slices.ContainsFunc(documents, func(other *document) bool { return len(other.content) > 0 && other.Slot.Client() == d.Slot.Client() })
	}
}

// ignored reports whether the slot's folder is none of our business, but for removing what an earlier policy put there.
func (d *document) ignored() bool {
	owner, _ := client.Find(d.Slot.Client())
	return !d.governed && !owner.Default
}

func (d *document) kind() attest.Kind  { return attest.Kind(d.Kind) }
func (d *document) name() string       { return filepath.Base(d.Path) }
func (d *document) claimName() string  { return d.name() + claimSuffix }
func (d *document) backupName() string { return d.name() + backupSuffix }

// spareClaimName is the claim's name in the state folder, which all clients share.
func (d *document) spareClaimName() string {
	if owner := path.Dir(d.Kind); owner != "." {
		return owner + "-" + d.claimName()
	}
	return d.claimName()
}

// ownsFile reports whether the file is ours, whatever it now holds. Any one sign is enough.
func (d *document) ownsFile() bool {
	return d.DropIn || d.folder.hasClaim(d.claimName()) || d.state.hasClaim(d.spareClaimName()) || d.folder.has(d.backupName())
}

// ownsKey is ownsFile for the registry form.
func (d *document) ownsKey() bool { return d.DropIn || d.keys.claim != nil }

// belongsInRegistry reports whether the content goes there. It stays in the file while others hold the key.
func (d *document) belongsInRegistry() bool {
	return len(d.content) > 0 && (d.Registry.Value != "" || len(d.values) > 0) && d.inRegistry && d.keyAvailable()
}

// fileContent returns what belongs in the file: nothing if the registry holds all of it.
func (d *document) fileContent() []byte {
	if d.belongsInRegistry() && len(d.FileOnly(d.values)) == 0 {
		return nil
	}
	return d.content
}

func (d *document) tooLarge(size int64) bool { return d.MaxSize > 0 && size > d.MaxSize }

// whyRejected says, as a predicate, why the client will not load someone else's file in the slot. It returns "" if there is no such file.
func (d *document) whyRejected() string {
	found := d.folder.entries[d.name()]
	if !d.RejectionStopsWork || found.Type == platform.Missing || d.ownsFile() {
		return ""
	}
	for _, fault := range found.Faults {
		if fault.Unsafe() || fault == platform.Unreadable {
			return string(fault)
		}
	}
	switch {
	case d.tooLarge(found.Size):
		return "is too large"
	case !d.Syntax.Valid(d.folder.contents[d.name()]):
		return "is not valid " + string(d.Syntax)
	}
	if name := d.Values.Mistyped(d.folder.contents[d.name()]); name != "" {
		return "has a value of the wrong type for " + name
	}
	return ""
}

// installedSums returns the digest of each document that is ours, by its file or registry key.
func installedSums(documents []*document) map[string]bundle.Digest {
	sums := map[string]bundle.Digest{}
	for _, d := range documents {
		if d.belongsInRegistry() {
			sums[d.Registry.Key] = d.wantedKeySum()
		}
		if len(d.fileContent()) > 0 && d.ownsFile() {
			sums[d.Path] = bundle.Sum(d.content)
		}
	}
	return sums
}
