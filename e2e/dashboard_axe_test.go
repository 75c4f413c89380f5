package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/chromedp/chromedp"

	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// checkAccessible runs axe-core on the open page: wide in the light theme, and narrow in the dark one. Nothing may be off screen.
func (b *browser) checkAccessible() {
	b.t.Helper()
	const run = `axe.run({resultTypes: ["violations"]}).then(r => window.faults = "faults:" + r.violations.filter(v => ["serious", "critical"].includes(v.impact)).map(v => v.id + " " + v.nodes[0].html))`
	page := strings.TrimPrefix(b.evaluate("location.href"), b.home)
	b.evaluate("(() => {" + rig.ReadFile(b.t, filepath.Join(testenv.Env(b.t, "NODE_PATH"), "axe-core", "axe.min.js")) + "\n})()")
	for _, view := range []struct {
		width int64
		theme string
	}{{390, "dark"}, {1280, "light"}} {
		b.do(chromedp.EmulateViewport(view.width, 900))
		b.evaluate(`(document.documentElement.style.colorScheme = "` + view.theme + `", window.faults = "", ` + run + `)`)
		rig.Eventually(b.t, "axe-core", func() bool { return strings.HasPrefix(b.evaluate("window.faults"), "faults:") })
		if faults := b.evaluate("window.faults"); faults != "faults:" {
			b.t.Errorf("%q at %d px: %s", page, view.width, faults)
		}
		if b.evaluate(`[document.documentElement, ...document.querySelectorAll(".card")].some(e => e.scrollWidth > e.clientWidth)`) != "false" {
			b.t.Errorf("%q scrolls sideways at %d px", page, view.width)
		}
		b.screenshot(fmt.Sprintf("%d-%.24s", view.width, regexp.MustCompile(`\W+`).ReplaceAllString(page, "-")))
	}
}
