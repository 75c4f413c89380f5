package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"example.com/policyd/bundle"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
	"example.com/policyd/testkit/testfleet"
)

// reportChecks are scripts that list what is wrong with a report's layout.
var reportChecks = map[string]string{
	"scrolls sideways": `[document.documentElement].filter(e => e.scrollWidth > e.clientWidth).map(e => e.scrollWidth)`,
	"has small, hidden or overlapping labels": `(labels => labels.filter(([, a], i) => a.height < 12 || a.left < 0 || a.right > innerWidth ||
		labels.slice(i + 1).some(([, b]) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).map(([text]) => text))(
		[...document.querySelectorAll(".plot text, .scale span")].filter(e => getComputedStyle(e.closest(".wide") ?? e).display != "none").map(e => {
			const range = document.createRange(); range.selectNodeContents(e); return [e.textContent, range.getBoundingClientRect()]
		}).filter(([, box]) => box.width))`,
	"breaks words": `(() => {
		const broken = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), range = document.createRange()
		while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/(?<!\S)[A-Za-z]{2,15}(?!\S)/g)) {
			range.setStart(texts.currentNode, word.index); range.setEnd(texts.currentNode, word.index + word[0].length)
			if (range.getClientRects().length > 1) broken.push(word[0])
		}
		return broken })()`,
	"has faults for axe-core": `window.violations.map(v => v.id + " " + v.nodes[0].html)`,
}

func TestTheHTMLReportReadsOnAPhone(t *testing.T) {
	const day = 24 * time.Hour
	past, now := rig.NewPast(t), time.Now().UTC().Add(-time.Minute)
	start := now.Truncate(day).Add(-90 * day)
	on := func(n time.Duration) time.Time { return start.Add(n * day) }
	excepted := past.Join("excepted", "SN-E1", start)
	past.Release(start.Add(-day), "The first policy", past.Bundle("first"))
	for _, n := range []time.Duration{20, 22, 23, 60, 89} {
		past.Release(on(n), "Let the migration push with force", past.Bundle("first"), testfleet.Except(excepted, past.Bundle("lifted"),
			bundle.Exception{Name: "migration", Lifts: []string{"rule:force-push"}, Reason: "Rewriting the history", Until: on(120)}))
	}
	past.StoreReleases()
	join := func(name string, at time.Time) *testfleet.Device {
		return past.Join(name, "SN-"+name[:6], at).Install(at).Session("1.0.102")
	}
	past.StoreDevices(excepted.Install(start).Until(on(20)).Install(on(20)).Until(now), join("steady", start).Until(now), join("asleep", start).Until(on(30)),
		join("reinstalled", start).Until(on(40)), join("reinstalled", on(41)).Until(now),
		join("a-very-long-host-name-of-a-build-machine.engineering.europe.example.com", start).Until(on(70)).Tamper(on(70)).Until(now))
	past.Serve()
	dir := t.TempDir()
	rig.WriteFiles(t, dir, map[string]string{"list.csv": "Name,Serial,Owner\nsteady,SN-steady,platform@example.com\nin-a-drawer,DRAWER01,facilities@example.com\n"})

	b := &browser{t: t, ctx: startChromium(t), home: "file://" + dir + "/"}
	axe := rig.ReadFile(t, filepath.Join(testenv.Env(t, "NODE_PATH"), "axe-core", "axe.min.js"))
	date := func(n time.Duration) string { return on(n).Format(time.DateOnly) }
	for name, c := range map[string]struct{ flags, scale, shows string }{
		"quarter": {"--from " + date(0), "0,2,5", "3 of 6 machines"},
		"days":    {"--from " + date(20) + " --to " + date(23), "0,2,5", "of 6 machines"},
		"now":     {"", "", "facilities@example.com"},
		"empty":   {"--from " + date(-9) + " --to " + date(-5), "", "No records"},
	} {
		past.Admin.Ctl(append([]string{"report", "--inventory", filepath.Join(dir, "list.csv"), "-o", filepath.Join(dir, name+".html")}, strings.Fields(c.flags)...)...).OK()
		b.open(name + ".html")
		b.sees(c.shows)
		if scale := b.evaluate(`[...document.querySelectorAll(".scale span")].map(e => e.innerText)`); scale != c.scale {
			t.Errorf("%s has the scale %q", name, scale)
		}
		b.evaluate("(() => {" + axe + "\n})()")
		for _, width := range []int64{1280, 390} {
			b.do(chromedp.EmulateViewport(width, 900))
			b.evaluate(`(window.violations = null, axe.run().then(r => window.violations = r.violations))`)
			rig.Eventually(t, "axe-core", func() bool { return b.evaluate("!!window.violations") == "true" })
			for fault, script := range reportChecks {
				if found := b.evaluate(`"found:" + ` + script); found != "found:" {
					t.Errorf("%s at %d px %s: %s", name, width, fault, found)
				}
			}
			b.screenshot(fmt.Sprintf("report-%s-%d", name, width))
		}
	}
}
