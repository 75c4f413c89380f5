package load

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func nothing() error { return nil }

func overloaded(err error) bool {
	overload, ok := errors.AsType[Overload](err)
	return ok && overload.RetryAfter >= time.Second
}

func TestTheQueueShedsByCountAndBySize(t *testing.T) {
	for size, room := range map[int]int{0: maxWork, 1 << 20: 616} {
		synctest.Test(t, func(t *testing.T) {
			q, disk := NewQueue(1), make(chan struct{})
			for range room {
				go func() {
					if err := q.Admit(t.Context(), size, func() error { <-disk; return nil }); err != nil {
						t.Error(err)
					}
				}()
			}
			synctest.Wait()
			if err := q.Admit(t.Context(), 0, nothing); !overloaded(err) {
				t.Errorf("behind %d requests of %d bytes: %v", room, size, err)
			}
			if err := q.AdmitPoll(t.Context(), 0, nothing); !overloaded(err) {
				t.Errorf("a poll behind them: %v", err)
			}
			began := time.Now()
			if woken := slices.Collect(q.Pace(t.Context(), 3*wakesAtOnce)); len(woken) != 3*wakesAtOnce || time.Since(began) != 3*longestPause {
				t.Errorf("a push woke %d polls in %s", len(woken), time.Since(began))
			}
			close(disk)
			synctest.Wait()
			if err := q.Admit(t.Context(), 0, nothing); err != nil {
				t.Errorf("once they have gone: %v", err)
			}
		})
	}
}

func TestADeviceCannotFillTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shares Devices
		stored := 0
		for stored < 1000 && shares.Deliver("flooder", 1<<20, nothing) == nil {
			stored++
		}
		if stored != 64 {
			t.Errorf("it stored %d MB at once", stored)
		}
		if err := shares.Deliver("other", 1<<20, func() error { return shares.Deliver("other", 1, nothing) }); !overloaded(err) {
			t.Errorf("two deliveries at once: %v", err)
		}
		time.Sleep(time.Hour)
		if err := errors.Join(shares.Deliver("flooder", 1<<20, nothing), shares.Deliver("other", 1, nothing)); err != nil {
			t.Error(err)
		}
	})
}

func TestTheOldestUploadsMakeRoom(t *testing.T) {
	var uploads Uploads
	var aborted []int
	var ends []func()
	for i := range 6 {
		ends = append(ends, uploads.Begin(maxUploading/4-workUnit, func() { aborted = append(aborted, i) }))
	}
	for _, end := range ends {
		end()
	}
	if len(aborted) != 2 || aborted[0] != 0 || aborted[1] != 1 || uploads.total != 0 {
		t.Errorf("aborted %v, and %d bytes are still counted", aborted, uploads.total)
	}
}
