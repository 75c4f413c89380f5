//go:build unix

package audit

import (
	"io"
	"net"
	"testing"

	"example.com/policyd/attest"
	"example.com/policyd/guard/event"
	"example.com/policyd/testkit/testenv"
)

func TestAFloodThatLeavesNoLineIsRecordedAsALoss(t *testing.T) {
	for name, message := range map[string]string{"empty": "", "unlogged": `{"format":1,"event":"tool","unlogged":true}`} {
		t.Run(name, func(t *testing.T) {
			f := open(t, attest.Activity{}).start()
			// One at a time, so that no connection is over the limit on those that wait.
			connect := func() {
				conn := f.dial().(*net.UnixConn)
				_, err := io.WriteString(conn, message)
				testenv.Check(t, err)
				_ = conn.CloseWrite() // the collector may have hung up
				_, _ = io.Copy(io.Discard, conn)
				_ = conn.Close()
			}
			for range 10 {
				connect()
			}
			if lost := f.Activity().AuditDropped; lost != 0 {
				t.Fatalf("a few count as %d lost", lost)
			}
			for i := 0; f.Activity().AuditDropped == 0; i++ {
				if connect(); i == 20_000 {
					t.Fatal("the flood left no trace")
				}
			}
			f.linesOf(event.Loss)
		})
	}
}
