package e2e

import (
	"path/filepath"
	"regexp"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

func (o *office) disableJavaScript(disabled bool) {
	_, err := chromedp.Call(o.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: disabled})
	testenv.Check(o.t, err)
}

// checkWithoutJavaScript searches and steers. The page then cannot refresh, so only the server can refuse a stale action.
func (o *office) checkWithoutJavaScript() {
	o.disableJavaScript(true)
	defer o.disableJavaScript(false)
	o.open("devices?only=attention")
	o.press("[name=q]", "full"+kb.Enter)
	rig.Eventually(o.t, "one match", func() bool { return o.evaluate(`total.innerText`) == "1" })
	o.sees("that need attention", "full-disk")
	o.open("")
	o.press("#pause", kb.Enter)
	o.sees("paused by admin")
	o.Ctl("rollout", "resume").OK()
	o.press("#resume", kb.Enter)
	o.sees("nothing was done, because the rollout has changed", "Back to the overview")
}

// checkSignedActions signs one of each kind of release that leaves the policy alone. Each must say what it does.
func (o *office) checkSignedActions() {
	o.Ctl("rollout", "promote", "--yes").OK()
	o.shows("release?version=11", "promotes release 10 to stage 2", "!No difference")
	o.Ctl("rollout", "promote", "--all", "--yes").OK()

	o.Ctl("devices", "revoke", "flapping", "--yes").OK()
	o.shows("release?version=13", "revokes 1 device", string(o.devices["flapping"])[:12], "!No difference")
	o.shows(o.device("flapping"), "flapping revoked", "not counted", "!flapping compliant", "!flapping pending")
	o.shows("devices?standing=revoked", "Devices 1 ", "flapping revoked")

	second := rig.NewAdmin(o.t)
	rig.WriteFiles(o.t, second.Home, map[string]string{"token": o.Ctl("tokens", "create", "second", "--role", "admin").OK()})
	second.Ctl("login", o.Server.URL, "--token-file", filepath.Join(second.Home, "token")).OK()
	rig.WriteFiles(o.t, o.Home, map[string]string{"second.pub": second.Ctl("keys", "new", "--name", "second").OK()})
	o.Ctl("keys", "add", filepath.Join(o.Home, "second.pub"), "--yes").OK()
	o.shows("release?version=14", "Keys add publisher key", "(second)", "!No difference")

	o.Ctl("keys", "threshold", "publisher", "2", "--yes").Expect(0, "waiting for approval")
	o.shows("releases", "waiting for approval")
	o.shows("", "waiting for approval", "changes the trust root")
	command := regexp.MustCompile(`policyctl approve (\w+)`).FindStringSubmatch(o.evaluate("document.body.innerText"))
	second.Ctl("approve", command[1], "--yes").OK()
	o.shows("release?version=15", "require 2 of 2 publisher keys")
	o.shows("audit", "promotes release 10 to stage 2", "promotes release 10 to every device", "revokes 1 device", "add publisher key", "require 2 of 2")

	until := time.Now().AddDate(0, 0, 9).Format(time.DateOnly)
	o.Push(map[string]string{
		"instructions/notes.md": "- again\n",
		"policy.yaml": "rollout:\n  stages: [{percent: 50, soak: 1h}]\nexceptions:\n" +
			"  - {name: the-long-migration-of-the-build-images, group: default, lift: {settings: [model]}, reason: It needs another model, until: " + until + "}\n",
	}, "--overwrite").OK()
	second.Ctl("approve", "--yes").OK()
	o.shows("releases", "rolled out")
	o.do(chromedp.EmulateViewport(390, 900))
	defer o.do(chromedp.EmulateViewport(1280, 900))
	for _, page := range []string{"releases", "release?version=16"} {
		o.open(page)
		if shown := o.evaluate("document.body.innerText"); !regexp.MustCompile(`publisher key \w+ \(second\),? publisher key \w+|publisher key \w+,? publisher key \w+ \(second\)`).MatchString(shown) {
			o.t.Errorf("%s lacks a signer:\n%s", page, shown)
		}
	}
	o.sees("the-long-migration-of-the-build-images lifts")
}
