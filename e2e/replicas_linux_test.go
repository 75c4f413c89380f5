package e2e

import (
	"testing"

	"example.com/policyd/internal/rig"
)

// Setting the variable runs any other test of this package in the same way.
func TestOnReplicasBehindNginxWhileOneIsKilled(t *testing.T) {
	t.Setenv(rig.ReplicasVariable, "1")
	for name, test := range map[string]func(*testing.T){
		"path": TestFromNothingToACompliantDevice, "wait": TestPushWaitShowsTheFleetConverging, "outage": TestPolicyStaysWhileTheServerIsDown,
		"rollout": TestABadReleaseHaltsAndAGoodOneCompletes, "steering": TestSteeringARollout,
	} {
		t.Run(name, test)
	}
}
