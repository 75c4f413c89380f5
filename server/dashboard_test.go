package server

import (
	"slices"
	"testing"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/testkit/testfleet"
)

func TestADevicePageReadsOnlyTheReleasesThatBearOnIt(t *testing.T) {
	f, start, published := testfleet.New(t, nil, nil), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), attest.Publications{}
	for version := range int64(10) {
		published[version+1] = start.AddDate(0, 0, int(version))
		f.Release(published[version+1], "", f.Bundle("same"))
	}
	stuck := f.Join("stuck", "", start).Install(published[2]).Until(published[10])
	got := releasesToJudge(&stuck.History, published, published[8].Add(time.Hour))
	if slices.Sort(got); !slices.Equal(got, []int64{2, 8, 9, 10}) {
		t.Errorf("it reads releases %v", got)
	}
}
