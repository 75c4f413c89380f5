package audit

import (
	"net"
	"runtime"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"

	"example.com/policyd/guard/event"
)

// Users may write (FILE_WRITE_DATA, FILE_READ_ATTRIBUTES, SYNCHRONIZE), but not add pipe instances of their own.
const pipeAccess = "D:P(A;;GA;;;SY)(A;;GA;;;BA)(A;;GA;;;OW)(A;;0x100082;;;AU)"

var impersonateClient = windows.NewLazySystemDLL("advapi32.dll").NewProc("ImpersonateNamedPipeClient")

func listen(pipe string) (net.Listener, error) {
	return winio.ListenPipe(pipe, &winio.PipeConfig{SecurityDescriptor: pipeAccess, InputBufferSize: 2 * event.MaxSize})
}

// peer returns the SID in the token that the other end connected with. A process id could be reused.
func peer(conn net.Conn) (string, error) {
	token, err := clientToken(conn.(interface{ Fd() uintptr }).Fd())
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
