package transport

import (
	"net/url"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	winhttp         = windows.NewLazySystemDLL("winhttp.dll")
	getMachineProxy = winhttp.NewProc("WinHttpGetDefaultProxyConfiguration")
	getAccountProxy = winhttp.NewProc("WinHttpGetIEProxyConfigForCurrentUser")
	getProxyForURL  = winhttp.NewProc("WinHttpGetProxyForUrl")
	openSession     = winhttp.NewProc("WinHttpOpen")
	closeSession    = winhttp.NewProc("WinHttpCloseHandle")
	globalFree      = windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalFree")
)

const (
	accessTypeNoProxy  = 1
	autoProxyConfigURL = 2
)

// The structures of winhttp.h.
type (
	proxyInfo struct {
		accessType    uint32
		proxy, bypass *uint16
	}
	accountConfig struct {
		autoDetect            int32
		script, proxy, bypass *uint16
	}
	autoProxyOptions struct {
		flags, detectFlags    uint32
		script                *uint16
		_                     uintptr
		_                     uint32
		autoLogonIfChallenged int32
	}
)

// systemProxy returns the machine's WinHTTP proxy or else the account's Internet Options, with their PAC script.
// It never searches the network for a script, which anyone on a café's network could answer.
func systemProxy(target *url.URL) proxyList {
	var machine proxyInfo
	_, _, _ = getMachineProxy.Call(uintptr(unsafe.Pointer(&machine))) // on failure it stays empty
	if list := (proxyList{take(machine.proxy), take(machine.bypass)}); list.proxies != "" {
		return list
	}
	var account accountConfig
	_, _, _ = getAccountProxy.Call(uintptr(unsafe.Pointer(&account)))
	defer take(account.script)
	list := proxyList{take(account.proxy), take(account.bypass)}
	if account.script == nil {
		return list
	}
	session, _, _ := openSession.Call(0, accessTypeNoProxy, 0, 0, 0)
	defer closeSession.Call(session) //nolint:errcheck // nothing can be done about it
	address, _ := windows.UTF16PtrFromString(target.String())
	options := autoProxyOptions{flags: autoProxyConfigURL, script: account.script, autoLogonIfChallenged: 1}
	var scripted proxyInfo
	if ok, _, _ := getProxyForURL.Call(session, uintptr(unsafe.Pointer(address)), uintptr(unsafe.Pointer(&options)), uintptr(unsafe.Pointer(&scripted))); ok == 0 {
		return list
	}
	return proxyList{take(scripted.proxy), take(scripted.bypass)}
}

// take copies and frees a string that WinHTTP allocated.
func take(text *uint16) string {
	copied := windows.UTF16PtrToString(text)
	_, _, _ = globalFree.Call(uintptr(unsafe.Pointer(text)))
	return copied
}
