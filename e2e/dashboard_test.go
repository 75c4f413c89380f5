package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/oauth2-proxy/mockoidc"

	"example.com/policyd/attest"
	"example.com/policyd/bench/fleetsim"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// browser is Chromium, on a dashboard that sits behind a proxy with a path prefix.
type browser struct {
	t        *testing.T
	ctx      context.Context
	home     string
	provider *mockoidc.MockOIDC
}

func openDashboard(t *testing.T) (*rig.Company, *browser) {
	provider, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Shutdown() })
	secrets := t.TempDir()
	rig.WriteFiles(t, secrets, map[string]string{"client": provider.ClientSecret})

	var behind *url.URL
	proxy := httptest.NewServer(http.StripPrefix("/policy", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(behind) }}))
	t.Cleanup(proxy.Close)
	company := rig.New(t, "--url", proxy.URL+"/policy", "--oidc-issuer", provider.Issuer(), "--oidc-client-id", provider.ClientID,
		"--oidc-client-secret-file", filepath.Join(secrets, "client"), "--oidc-scopes", "email,groups", "--oidc-publishers", "platform", "--oidc-auditors", "audit")
	behind, _ = url.Parse(company.Server.URL)

	return company, &browser{t, startChromium(t), proxy.URL + "/policy/", provider}
}

func startChromium(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Tool(t, "chromium")), chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	t.Cleanup(func() { cancel(); closeTab(); stopBrowser() })
	return ctx
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) open(page string) { b.do(chromedp.Navigate(b.home + page)) }

// press types into an element, or works a control, by keyboard alone.
func (b *browser) press(selector, keys string) {
	b.t.Helper()
	rig.Eventually(b.t, "the page to have "+selector, func() bool { return b.evaluate(fmt.Sprintf("!!document.querySelector(%q)", selector)) == "true" })
	b.do(chromedp.SendKeys(chromedp.CSS(selector), keys))
}

func (b *browser) evaluate(script string) string {
	value, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")")) // it fails while a page loads
	return value
}

func (b *browser) sees(texts ...string) {
	b.t.Helper()
	var page string
	failedBefore := b.t.Failed()
	defer func() {
		if b.t.Failed() && !failedBefore {
			b.t.Log(page)
		}
	}()
	for _, text := range texts {
		rig.Eventually(b.t, "the page to show "+text, func() bool {
			page = b.evaluate(`document.readyState == "complete" && document.body.innerText`)
			return strings.Contains(page, text)
		})
	}
}

// screenshot saves the page if $SCREENSHOTS names a folder.
func (b *browser) screenshot(name string) {
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		if err != nil {
			b.t.Fatal(err)
		}
		rig.WriteFiles(b.t, dir, map[string]string{name + ".png": string(image)})
	}
}

func (b *browser) signIn(group string) {
	b.provider.QueueUser(&mockoidc.MockUser{Subject: group, Email: group + "@example.com", Groups: []string{"everyone", group}})
	b.press("#sso", kb.Enter)
}

func (b *browser) signOut() {
	b.press(".who button", kb.Enter)
	b.sees("Sign in with a token")
}

// steer posts the rollout form from the open page, and returns the status.
func (b *browser) steer(form string) string {
	return b.evaluate(fmt.Sprintf(`(x => (x.open("POST", "steer", false), x.setRequestHeader("Content-Type", "application/x-www-form-urlencoded"), x.send(%q), x.status))(new XMLHttpRequest)`, form))
}

const hostileName = `<img src=x onerror="document.title='owned'">=1+1`

func simulateFleet(t *testing.T, company *rig.Company, size int) {
	token, err := wire.ParseJoinToken(rig.ReadFile(t, company.JoinToken()))
	if err != nil {
		t.Fatal(err)
	}
	token.Server = company.Server.URL
	devices, err := (&fleetsim.Fleet{Via: &http.Transport{}}).Join(t.Context(), token, size, func(i int) attest.Facts {
		facts := fleetsim.Laptop(i)
		if i == 0 {
			facts.Name = hostileName
		}
		return facts
	})
	if err != nil {
		t.Fatal(err)
	}
	go fleetsim.Run(t.Context(), devices)
	rig.Eventually(t, "the fleet to report", func() bool { return company.Status().States[attest.Compliant] == size })
}

func TestDashboardInChromium(t *testing.T) {
	company, b := openDashboard(t)
	company.Push(rig.Settings("auto"), "--message", "<b>first</b>").OK()
	simulateFleet(t, company, 60)
	rig.WriteFiles(t, company.Home, map[string]string{"list.csv": "Device name,Serial number\nsim-000001,SIM0000001\nin-a-drawer,DRAWER01\n"})
	company.Ctl("inventory", "add", filepath.Join(company.Home, "list.csv")).OK()
	company.Push(map[string]string{
		"managed-settings.json": `{"model": "next"}`, "policy.yaml": "rollout:\n  stages:\n    - {percent: 50, soak: 1h}\n",
	}).OK()

	b.open("devices")
	b.screenshot("signin")
	b.signIn("sales")
	b.sees("@example.com is in no group that has a role")
	b.signIn("audit")
	b.sees("audit@example.com · auditor", "Devices", hostileName, "Next") // back at the page that they asked for
	b.screenshot("devices")
	b.press("[name=q]", "sim0000007"+kb.Enter)
	rig.Eventually(t, "one match", func() bool { return b.evaluate(`total.innerText`) == "1" })
	b.press("td a", kb.Enter)
	b.sees("sim-000007", "Timeline", "compliant")
	b.screenshot("device")
	for page, text := range map[string]string{
		"devices?state=unenrolled": "in-a-drawer", "devices?q=%3Cimg": hostileName, "releases": "<b>first</b>", "release?version=2": "next",
		"audit": "sign in", "reports": "list.csv", "device?id=nobody": "no such page", "": "60 of 61 machines",
	} {
		b.open(page)
		if b.sees(text); b.evaluate(`document.querySelectorAll("main img, main b:not(li b)").length`) != "0" {
			t.Errorf("markup got into %q", page)
		}
		b.screenshot("page-" + regexp.MustCompile(`\W+`).ReplaceAllString(page, "-"))
	}
	download := b.evaluate(`(x => (x.open("GET", "report?format=csv", false), x.send(), x.responseText))(new XMLHttpRequest)`)
	if !strings.Contains(download, "in-a-drawer") || !strings.Contains(download, "sim-000001") {
		t.Errorf("the download:\n%s", download)
	}
	b.open("")
	if b.evaluate(`document.querySelector("#pause")`) != "null" || b.steer("policy=2&action=halt") != "403" {
		t.Error("an auditor can steer")
	}

	b.signOut()
	b.signIn("platform")
	b.sees("publisher", "Rollout of release 2")
	b.press("#pause", kb.Enter)
	b.sees("paused by platform@example.com")
	company.Ctl("rollout", "resume").OK()
	b.sees("running") // with no reload
	b.press("#halting", kb.Enter)
	b.screenshot("halting")
	b.press("#halt", kb.Enter)
	b.sees("platform@example.com halted it")
	b.screenshot("halted")
	b.open("devices?q=sim")
	rig.Eventually(t, "the devices to go back", func() bool {
		return !strings.Contains(company.Ctl("status", "--json", "--limit", "100").OK(), "\n      \"release\": 2")
	})

	colleague := rig.NewAdmin(t)
	login := rig.Start(t, rig.Command(t, colleague.Env, "policyctl", "login", b.home))
	prompt := regexp.MustCompile(`(?s)code (\S+):.*/policy/(cli\S+)`)
	rig.Eventually(t, "the login page", func() bool { return prompt.MatchString(login.Log()) })
	asked := prompt.FindStringSubmatch(login.Log())
	b.open(asked[2])
	b.sees(asked[1])
	b.checkAccessible()
	b.press("#approve", kb.Enter)
	rig.Eventually(t, "the login", func() bool { return strings.Contains(login.Log(), "as platform@example.com (role publisher)") })

	b.sees("Done")
	b.signOut()
	b.press("[name=token]", "wrong"+kb.Enter)
	b.sees("does not know this token")
	b.press("[name=token]", company.Server.Token()+kb.Enter)
	b.sees("admin · admin")
}

func TestDashboardGuards(t *testing.T) {
	server := rig.StartServer(t, "")
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	send := func(method, page, form string, header ...string) (int, http.Header) {
		request, _ := http.NewRequestWithContext(t.Context(), method, server.URL+page, strings.NewReader(form))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		for i := 0; i < len(header); i += 2 {
			request.Header.Set(header[i], header[i+1])
		}
		reply, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		return reply.StatusCode, reply.Header
	}
	for _, page := range []string{"/", "/devices", "/device", "/releases", "/release", "/rollout", "/policy", "/clients", "/rules", "/rule", "/events", "/audit", "/reports", "/report", "/cli", "/other"} {
		if status, header := send("GET", page, ""); status != http.StatusSeeOther || !strings.HasPrefix(header.Get("Location"), "./signin") {
			t.Errorf("%s without signing in: %d", page, status)
		}
	}
	var session string
	for _, next := range []string{"//elsewhere.example", "https://elsewhere.example", "../x", `\x`} {
		_, header := send("POST", "/signin", url.Values{"token": {server.Token()}, "next": {next}}.Encode())
		cookie, err := http.ParseSetCookie(header.Get("Set-Cookie"))
		if err != nil || !cookie.HttpOnly || cookie.Value == server.Token() || header.Get("Location") != "./" {
			t.Fatalf("signing in towards %s: %v", next, header)
		}
		session = cookie.Name + "=" + cookie.Value
	}
	if status, header := send("GET", "/", "", "Cookie", session); status != http.StatusOK || !strings.Contains(header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the overview: %d, %v", status, header)
	}
	if status, _ := send("POST", "/signout", "", "Cookie", session, "Sec-Fetch-Site", "cross-site"); status != http.StatusForbidden {
		t.Errorf("a form on another site: %d", status)
	}
	send("POST", "/signout", "", "Cookie", session)
	if status, _ := send("GET", "/", "", "Cookie", session); status != http.StatusSeeOther {
		t.Errorf("after signing out: %d", status)
	}
}
