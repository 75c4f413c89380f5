package platform

import (
	"context"
	"testing"
)

func TestFacts(t *testing.T) {
	if facts := Facts(t.Context()); facts.Name == "" || facts.OS != OS || facts.OSVersion == "" {
		t.Errorf("got %+v", facts)
	}
	facts := factsFrom(t.Context(), func(context.Context) hardware { return hardware{serial: "To Be Filled By O.E.M. ", ids: "id"} })
	if facts.Serial != "" || len(facts.Machine) != 32 {
		t.Errorf("got %+v", facts)
	}
}

func TestFactsDoNotWaitForAHungSystem(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	facts := factsFrom(ctx, func(context.Context) hardware {
		cancel()
		<-t.Context().Done()
		return hardware{}
	})
	if facts.Name == "" {
		t.Errorf("got %+v", facts)
	}
}
