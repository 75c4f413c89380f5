package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/policyd/testkit/rig"
)

var (
	markdownCode = regexp.MustCompile("(?s)```.*?```")
	markdownLink = regexp.MustCompile(`\]\(([^\s):]+)\)`) // without a colon, so no URL
	heading      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
	pageName     = regexp.MustCompile(`\bdocs/[a-z-]+\.md(#[\w-]+)?`)
)

func prose(t *testing.T, page string) string {
	t.Helper()
	return markdownCode.ReplaceAllString(rig.ReadFile(t, page), "")
}

// checkLink fails unless a file exists and has the heading that the link names, in GitHub's form of anchors.
func checkLink(t *testing.T, from, link string) {
	t.Helper()
	file, anchor, _ := strings.Cut(link, "#")
	if _, err := os.Stat(file); err != nil {
		t.Errorf("%s: %v", from, err)
		return
	}
	if anchor == "" {
		return
	}
	for _, title := range heading.FindAllStringSubmatch(prose(t, file), -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor {
			return
		}
	}
	t.Errorf("%s: no heading for %s", from, link)
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Chdir("..")
	top, _ := filepath.Glob("*.md")
	pages, _ := filepath.Glob("docs/*.md")
	for _, page := range append(top, pages...) {
		for _, link := range markdownLink.FindAllStringSubmatch(prose(t, page), -1) {
			if strings.HasPrefix(link[1], "#") {
				checkLink(t, page, page+link[1])
			} else {
				checkLink(t, page, filepath.Join(filepath.Dir(page), link[1]))
			}
		}
	}
	readme := prose(t, "README.md")
	for _, page := range pages {
		if !strings.Contains(readme, "("+filepath.ToSlash(page)+")") {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}

func TestThePagesThatProgramsNameExist(t *testing.T) {
	t.Chdir("..")
	err := filepath.WalkDir(".", func(file string, _ os.DirEntry, err error) error {
		switch filepath.Ext(file) {
		case ".go", ".html", ".yml":
			if !strings.HasSuffix(file, "_test.go") {
				for _, link := range pageName.FindAllString(rig.ReadFile(t, file), -1) {
					checkLink(t, file, link)
				}
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
