package transport

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"example.com/policyd/internal/textfile"
	"example.com/policyd/problem"
)

// Network says how to get out of a company's network.
type Network struct {
	Proxy  string // a URL, with credentials if it needs them; the default is the environment's
	CAFile string // trusted beside the system's certificate authorities
}

// RoundTripper returns the connections for a [Client].
func (n Network) RoundTripper() (*http.Transport, error) {
	via := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 15 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: 15 * time.Second,
		IdleConnTimeout:     30 * time.Second,
	}
	if n.Proxy != "" {
		proxy, err := url.Parse(n.Proxy)
		if err != nil || proxy.Host == "" {
			return nil, problem.New("bad-proxy", "write it as http://USER:PASSWORD@HOST:PORT, with special characters percent-encoded", "the proxy setting is not a URL")
		}
		via.Proxy = http.ProxyURL(proxy)
	}
	if n.CAFile != "" {
		pem, err := textfile.Read(n.CAFile)
		if err != nil {
			return nil, err
		}
		if via.TLSClientConfig.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
		if !via.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, problem.New("bad-ca", "export the certificate as PEM (Base-64)", "%s holds no PEM certificate", n.CAFile)
		}
	}
	return via, nil
}

// ParseAddress checks a server's address: https, or http on loopback, with an optional path prefix.
func ParseAddress(address string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimRight(strings.TrimSpace(address), "/"))
	switch {
	case err != nil || base.Host == "" || base.User != nil || base.RawQuery != "" || base.Fragment != "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, problem.New("bad-address", "write it as https://HOST[:PORT][/PREFIX]", "the server's address is not a plain http or https URL")
	case base.Scheme == "http" && !Loopback(base.Hostname()):
		return nil, problem.New("bad-address", "use https; plain http is only for loopback", "%s would send credentials unencrypted", base)
	}
	return base, nil
}

// Loopback reports whether a host name or address is this machine's own.
func Loopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
