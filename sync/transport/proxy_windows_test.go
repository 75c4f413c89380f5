package transport

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"testing"

	"golang.org/x/sys/windows/registry"
)

func TestTheSystemProxy(t *testing.T) {
	if os.Getenv("POLICYD_TEST_WINE") == "" {
		t.Skip("changes the account's proxy, so it runs only under Wine")
	}
	settings, _, err := registry.CreateKey(registry.CURRENT_USER, `Software\Microsoft\Windows\CurrentVersion\Internet Settings\Connections`, registry.ALL_ACCESS)
	if err != nil {
		t.Fatal(err)
	}
	defer settings.Close()
	set := func(flags byte, texts ...string) {
		blob := []byte{0x46, 0, 0, 0, 0, 0, 0, 0, flags, 0, 0, 0}
		for _, text := range texts {
			blob = append(append(blob, byte(len(text)), 0, 0, 0), text...)
		}
		if err := settings.SetBinaryValue("DefaultConnectionSettings", append(blob, make([]byte, 32)...)); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(host, want string) {
		t.Helper()
		if got, err := (Network{}).ProxyFor(&url.URL{Scheme: "https", Host: host}); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v; want %s", host, got, err, want)
		}
	}
	expect("policy.example.com", "<nil>")
	set(3, "https=127.0.0.1:3128", "*.internal.example.com", "")
	expect("policy.example.com", "http://127.0.0.1:3128")
	expect("policy.internal.example.com", "<nil>")

	script := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-ns-proxy-autoconfig")
		_, _ = io.WriteString(w, `function FindProxyForURL(url, host) { return host == "policy.example.com" ? "PROXY 127.0.0.1:8080" : "DIRECT"; }`)
	}))
	defer script.Close()
	set(5, "", "", script.URL+"/proxy.pac")
	expect("policy.example.com", "http://127.0.0.1:8080")
	expect("other.example.com", "<nil>")
}
