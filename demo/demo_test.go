package main

import (
	"testing"

	"example.com/policyd/testkit/testenv"
)

// Its last steps fail unless the device is protected.
func TestDemoRuns(t *testing.T) {
	testenv.FullRun(t, "the built programs")
	if err := run(t.Context(), "127.0.0.1:0", false); err != nil {
		t.Fatal(err)
	}
}
