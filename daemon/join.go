package daemon

import (
	"context"
	"crypto/x509"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/daemon/config"
	"example.com/policyd/platform"
	"example.com/policyd/problem"
	"example.com/policyd/sync/wire"
)

// Joined describes an enrolment.
type Joined struct {
	Device  bundle.DeviceID `json:"device"`
	Server  string          `json:"server"`
	Group   string          `json:"group"`
	Already bool            `json:"already"` // the machine had joined before, and nothing changed
}

// Join enrols the machine. One that has joined stays in its fleet and its group.
func (a *Agent) Join(ctx context.Context, text string) (Joined, error) {
	token, err := wire.ParseJoinToken(text)
	if err != nil {
		return Joined{}, err
	}
	e, err := a.applicant(ctx, token)
	if err != nil {
		return Joined{}, err
	}
	joined := Joined{Device: e.Device, Server: e.Server, Group: e.Group, Already: e.joined()}
	if joined.Already {
		if e.Fleet != token.Fleet {
			err = problem.New("other-fleet", "to move it, run policyd prepare-image and join again", "this machine belongs to another fleet, at %s", e.Server)
		}
		return joined, err
	}

	client, err := a.link.client(e, a.config)
	if err != nil {
		return joined, err
	}
	receipt, root, err := client.Join(ctx, token, platform.Facts(ctx))
	if err != nil {
		return joined, err
	}
	e.Receipt, e.Root, e.RootVersion = receipt, root.Raw, root.Version()
	return joined, a.locked(ctx, func(s *state) error {
		if s.enrolment.joined() { // another process was quicker
			return nil
		}
		return a.disk.saveEnrolment(e)
	})
}

// applicant returns the enrolment to ask for. Its key is stored first, so that a lost reply does not make two devices.
func (a *Agent) applicant(ctx context.Context, token wire.JoinToken) (e enrolment, err error) {
	err = a.locked(ctx, func(s *state) error {
		if e = s.enrolment; e.joined() || e.Fleet == token.Fleet && e.Group == token.Group && e.Server == token.Server {
			return nil
		}
		key, err := attest.NewKey()
		if err != nil {
			return err
		}
		e = enrolment{Device: attest.PublicKeyOf(key).DeviceID(), Server: token.Server, Fleet: token.Fleet, Group: token.Group}
		if e.Key, err = x509.MarshalECPrivateKey(key); err != nil {
			return err
		}
		// A new device has its own chain. It keeps the installed policy, and in the same fleet the version floor.
		fresh := progress{Applied: s.progress.Applied, Timeline: s.progress.Timeline, Proven: s.progress.Proven, Clock: s.progress.Clock}
		if s.release.Fleet == token.Fleet {
			fresh.Floor = s.progress.Floor
		}
		s.progress = fresh
		if err := a.saveProgress(s); err != nil {
			return err
		}
		return a.disk.saveEnrolment(e)
	})
	return e, err
}

// joinIfConfigured uses the join token that device management delivered, if any, and then removes it.
func (a *Agent) joinIfConfigured(ctx context.Context) error {
	if a.config.JoinToken == "" {
		return nil
	}
	joined, err := a.Join(ctx, a.config.JoinToken)
	if err != nil && !joined.Already {
		return err
	}
	if !joined.Already {
		a.log.Info("joined", "server", joined.Server, "group", joined.Group, "device", joined.Device)
	}
	if err != nil {
		a.log.Warn("ignoring the join token", "error", err)
	} else if err := config.ForgetJoinToken(a.disk.Layout); err != nil {
		a.log.Warn("cannot remove the used join token", "error", err)
	}
	return nil
}
