package attest

import (
	"time"

	"example.com/policyd/bundle"
)

// History is what is on record of one device.
type History struct {
	ID      bundle.DeviceID
	Receipt Envelope
	Retired time.Time // zero while it belongs to the fleet
	// Omitted is set if the device has too much evidence to load. Some that was received until then is left out.
	Omitted time.Time
	// Attestations are in order of receipt. They may be all that are kept. The least that will do is the last
	// report received by the period's start, the heartbeat before that start, and what follows up to its end.
	Attestations []Stored
}
