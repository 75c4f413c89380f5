package audit

import (
	"runtime"

	"golang.org/x/sys/windows"
)

var impersonateClient = windows.NewLazySystemDLL("advapi32.dll").NewProc("ImpersonateNamedPipeClient")

// peerUID returns the SID in the token that the other end connected with. A process id could be reused.
func peerUID(pipe uintptr) (string, error) {
	token, err := clientToken(pipe)
	if err != nil {
		return "", err
	}
	defer token.Close()
	account, err := token.GetTokenUser()
	if err != nil {
		return "", err
	}
	return account.User.Sid.String(), nil
}

func clientToken(pipe uintptr) (token windows.Token, err error) {
	runtime.LockOSThread()
	if ok, _, err := impersonateClient.Call(pipe); ok == 0 {
		runtime.UnlockOSThread()
		return 0, err
	}
	err = windows.OpenThreadToken(windows.CurrentThread(), windows.TOKEN_QUERY, true, &token)
	if windows.RevertToSelf() == nil { // otherwise the thread stays locked, and ends with this goroutine
		runtime.UnlockOSThread()
	}
	return token, err
}
