package server

import (
	"testing"
	"testing/synctest"

	"example.com/policyd/bundle"
	"example.com/policyd/server/load"
)

func TestAChangeWakesOnlyThePollsThatItConcerns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		changed := newSignal()
		waiting := &waitingPolls{changes: changed, queue: load.NewQueue(1), polls: map[*openPoll]struct{}{}}
		go waiting.wake(t.Context(), func(poll *openPoll) bool { return poll.device != "unconcerned" })
		polls := map[bundle.DeviceID]*openPoll{}
		open := func(id bundle.DeviceID) *openPoll {
			polls[id] = &openPoll{device: id, round: waiting.round.Load(), woken: newSignal()}
			return polls[id]
		}

		waiting.add(open("concerned"))
		waiting.add(open("unconcerned"))
		waiting.add(open("gone"))()
		straddling := open("opened before, held after")
		changed.send()
		synctest.Wait()
		waiting.add(straddling)
		waiting.add(open("opened after"))

		for id, poll := range polls {
			if woken, want := len(poll.woken) == 1, id == "concerned" || poll == straddling; woken != want {
				t.Errorf("%s: woken is %t", id, woken)
			}
		}
	})
}
