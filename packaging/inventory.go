package main

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// module is a Go module that a program of the release links.
type module struct{ path, version string }

// noteModules records what the linker says went into a program.
func (r *release) noteModules(program string) error {
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return err
	}
	linked := []module{{"stdlib", strings.TrimPrefix(info.GoVersion, "go")}}
	for _, dependency := range info.Deps {
		linked = append(linked, module{dependency.Path, dependency.Version})
	}
	name := strings.TrimSuffix(filepath.Base(program), ".exe")
	r.modules[name] = append(r.modules[name], linked...)
	return nil
}

func (m module) url() string {
	return "pkg:golang/" + m.path + "@" + strings.ReplaceAll(m.version, "+", "%2B")
}

// The parts of CycloneDX 1.6 that we fill in.
type (
	sbom struct {
		Format       string       `json:"bomFormat"`
		SpecVersion  string       `json:"specVersion"`
		SerialNumber string       `json:"serialNumber"`
		Version      int          `json:"version"`
		Metadata     sbomMetadata `json:"metadata"`
		Components   []component  `json:"components"`
		Dependencies []dependency `json:"dependencies"`
	}
	sbomMetadata struct {
		Timestamp time.Time `json:"timestamp"`
		Component component `json:"component"`
	}
	component struct {
		Ref     string `json:"bom-ref"`
		Type    string `json:"type"`
		Name    string `json:"name"`
		Version string `json:"version"`
		URL     string `json:"purl,omitempty"`
	}
	dependency struct {
		Ref       string   `json:"ref"`
		DependsOn []string `json:"dependsOn"`
	}
)

// writeSBOM lists each program, and the modules that it links on any system.
func (r *release) writeSBOM() error {
	names := slices.Sorted(maps.Keys(r.modules))
	bom := sbom{
		Format: "CycloneDX", SpecVersion: "1.6", Version: 1,
		Metadata:     sbomMetadata{r.Time, component{Ref: "release", Type: "application", Name: "policyd", Version: r.Version}},
		Dependencies: []dependency{{"release", names}},
	}
	for _, name := range names {
		bom.Components = append(bom.Components, component{Ref: name, Type: "application", Name: name, Version: r.Version})
		var urls []string
		for _, m := range r.modules[name] {
			urls = append(urls, m.url())
			bom.Components = append(bom.Components, component{m.url(), "library", m.path, m.version, m.url()})
		}
		slices.Sort(urls)
		bom.Dependencies = append(bom.Dependencies, dependency{name, slices.Compact(urls)})
	}
	slices.SortFunc(bom.Components, func(a, b component) int { return strings.Compare(a.Ref, b.Ref) })
	bom.Components = slices.Compact(bom.Components)
	bom.SerialNumber = uuid.NewSHA1(uuid.NameSpaceURL, fmt.Append(nil, bom)).URN()
	data, err := json.MarshalIndent(bom, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(r.artifact("policyd", ".cdx.json"), append(data, '\n'), 0o644)
}

// writeChecksums writes the file that "sha256sum --check" reads.
func (r *release) writeChecksums() error {
	var sums []byte
	err := eachFile(r.out, func(path string) error {
		content, err := os.ReadFile(path)
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), filepath.Base(path))
		return err
	})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.out, "SHA256SUMS"), sums, 0o644)
}
