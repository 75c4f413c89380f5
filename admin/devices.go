package admin

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/object"
	"example.com/policyd/sync/wire"
)

// FindDevice returns the one device that has this id, name or serial number, looking at each standing in turn.
func (s *Session) FindDevice(ctx context.Context, text string, standings ...api.Standing) (api.Device, error) {
	for _, standing := range standings {
		query := url.Values{"q": {text}, "standing": {string(standing)}, "limit": {"10000"}}
		page, err := Get[api.Devices](ctx, s, api.DevicesPath+"?"+query.Encode())
		if err != nil {
			return api.Device{}, err
		}
		found := slices.DeleteFunc(page.Devices, func(d api.Device) bool {
			return !d.ID.IsCalled(text, d.Name, d.Serial)
		})
		if len(found) == 1 {
			return found[0], nil
		} else if len(found) > 1 {
			return api.Device{}, problem.New("ambiguous", "give its id, which policyctl devices shows", "%d devices are called %q", len(found), text)
		}
	}
	return api.Device{}, problem.New(wire.CodeNotFound, "search with policyctl devices TEXT", "no %s device has the id, name or serial number %q", standings[0], text)
}

// DeviceID returns the whole id of a device that [Session.FindDevice] finds. A whole id needs no server.
func (s *Session) DeviceID(ctx context.Context, text string) (bundle.DeviceID, error) {
	if id := bundle.DeviceID(strings.ToLower(text)); id.Valid() {
		return id, nil
	}
	if s.Static() {
		return "", problem.New("usage", "give the whole id, which policyd status prints", "a static host cannot look up the device %q", text)
	}
	device, err := s.FindDevice(ctx, text, api.Active, api.Replaced, api.Retired, api.Revoked)
	return device.ID, err
}

// SetStanding revokes, retires or reinstates devices on the server, and returns those that it changed.
func (s *Session) SetStanding(ctx context.Context, standing api.Standing, devices []bundle.DeviceID) (changed []bundle.DeviceID, err error) {
	err = s.JSON(ctx, http.MethodPost, api.StandingPath, api.StandingChange{Devices: devices, Standing: standing}, &changed)
	return changed, err
}

// ImportAttestations gives the server what was carried from a device, and enrols the device if it is new.
func (s *Session) ImportAttestations(ctx context.Context, file wire.AttestationFile) error {
	for rest := file.Envelopes; len(rest) > 0; rest = rest[len(file.Envelopes):] {
		file.Envelopes = wire.Batch(rest)
		if err := s.JSON(ctx, http.MethodPost, api.ImportPath, file, nil); err != nil {
			return err
		}
	}
	return nil
}

// ExportRelease returns the newest release with all that a machine with no network needs.
func (r *Repository) ExportRelease(ctx context.Context) (*wire.ReleaseFile, error) {
	release, err := r.Published()
	if err != nil {
		return nil, err
	}
	bundles, err := r.Bundles(ctx, release, nil)
	if err != nil {
		return nil, err
	}
	file := &wire.ReleaseFile{Format: wire.CarriedFormat, Roots: r.Roots.Raw(), Release: release.Signed, Bundles: map[bundle.Digest][]byte{}}
	for digest, b := range bundles {
		file.Bundles[digest] = b.Raw
	}
	file.Objects = object.SetOf(bundles).Pack()
	return file, nil
}
