package transport

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"example.com/policyd/problem"
)

const proxyForm = "write the proxy setting as http://USER:PASSWORD@HOST:PORT, with special characters percent-encoded"

var errProxyCredentials = problem.New(CodeProxy, proxyForm+"; only Basic authentication is supported", "the proxy wants a user name and password, or refused those given")

// ProxyFor returns the proxy through which to reach an address, or nil for none.
func (n Network) ProxyFor(target *url.URL) (*url.URL, error) {
	if n.Proxy != "" {
		proxy, err := url.Parse(n.Proxy)
		if err != nil || proxy.Host == "" {
			return nil, problem.New(CodeProxy, proxyForm, "the proxy setting is not a URL")
		}
		return proxy, nil
	}
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: target})
	if err != nil {
		return nil, problem.New(CodeProxy, proxyForm, "HTTPS_PROXY is not a URL") // the error would show its password
	}
	if proxy != nil || Loopback(target.Hostname()) {
		return proxy, nil
	}
	return systemProxy(target).choose(target), nil
}

// proxyList is a proxy setting as Windows spells it: "host:port" or "http=a:1;https=b:2", and host patterns to bypass.
type proxyList struct{ proxies, bypass string }

func (l proxyList) choose(target *url.URL) *url.URL {
	entries := func(list string) []string { return strings.Fields(strings.ToLower(strings.ReplaceAll(list, ";", " "))) }
	host := strings.ToLower(target.Hostname())
	for _, pattern := range entries(l.bypass) {
		if matches, _ := path.Match(pattern, host); matches || pattern == "<local>" && !strings.Contains(host, ".") {
			return nil
		}
	}
	for _, entry := range entries(l.proxies) {
		if scheme, address, named := strings.Cut(entry, "="); named && scheme != target.Scheme {
			continue
		} else if named {
			entry = address
		}
		if !strings.Contains(entry, "://") {
			entry = "http://" + entry
		}
		if proxy, err := url.Parse(entry); err == nil {
			return proxy
		}
	}
	return nil
}
