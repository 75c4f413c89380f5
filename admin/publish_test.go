package admin

import (
	"testing"

	"example.com/policyd/server/api"
)

func TestAFewLyingDevicesCannotSwitchStagingOff(t *testing.T) {
	r := &Repository{Server: api.Server{Release: 5, Highest: 900}}
	for _, fleet := range []struct {
		ahead, total int
		believed     bool
	}{{1, 5, true}, {1, 40, false}, {3, 100_000, false}, {4, 100_000, true}, {0, 0, false}} {
		if got := r.SurelyBehind(api.Status{Ahead: fleet.ahead, Total: fleet.total}); got != fleet.believed || !r.Behind() {
			t.Errorf("%+v: believed %v", fleet, got)
		}
	}
}
