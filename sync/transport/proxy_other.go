//go:build !windows

package transport

import "net/url"

func systemProxy(*url.URL) proxyList { return proxyList{} }
