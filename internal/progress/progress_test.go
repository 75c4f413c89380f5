package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyLongJobsShowProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		bar := New(&log, "devices")
		for done := 1; done <= 40; done++ {
			time.Sleep(time.Second)
			bar.Set(done, 40)
		}
		bar.Clear()
		if want := "15 of 40 devices, 25s left\n30 of 40 devices, 10s left\n"; log.String() != want {
			t.Errorf("got %q, want %q", log.String(), want)
		}
	})
}
