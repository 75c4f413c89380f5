package fleetsim

import (
	"bytes"
	"compress/gzip"
	"context"
	"hash/maphash"
	"io"
	"net/http"
	"sync"
	"time"

	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// answer is a reply to a poll, and the release of those who got it.
type answer struct {
	hash  uint64
	floor int64
}

var answerSeed = maphash.MakeSeed()

func (f *Fleet) transport() http.RoundTripper {
	if f.VerifyOnce {
		return stillCompressed{f.Via}
	}
	return f.Via
}

// stillCompressed asks for offers as the agent does, and leaves them for [Device.verify] to decompress.
type stillCompressed struct{ http.RoundTripper }

func (s stillCompressed) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Path == wire.PollPath {
		request = request.Clone(request.Context())
		request.Header.Set("Accept-Encoding", "gzip")
	}
	return s.RoundTripper.RoundTrip(request)
}

// pull is [pull.Client.Pull], or with [Fleet.VerifyOnce] the same request, whose reply is unpacked and verified by the first device to get it.
func (d *Device) pull(ctx context.Context, wait time.Duration, report *pull.Report) (*pull.Update, error) {
	holds := d.holds
	if holds.Report = report; report != nil {
		holds.Head = ""
	}
	if !d.fleet.VerifyOnce {
		return d.client.Pull(ctx, holds, wait)
	}
	reply, err := d.client.Poll(ctx, holds, d.root, wait)
	if err != nil || len(reply) == 0 {
		return nil, err
	}
	return d.fleet.updates.get(answer{maphash.Bytes(answerSeed, reply), d.holds.Floor}, func() verification {
		return sync.OnceValues(func() (*pull.Update, error) { return d.verify(ctx, reply) })
	})()
}

type verification func() (*pull.Update, error)

func (d *Device) verify(ctx context.Context, reply []byte) (*pull.Update, error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(reply))
	if err != nil {
		return nil, err
	}
	if reply, err = io.ReadAll(unpacked); err != nil || len(reply) == 0 {
		return nil, err
	}
	root, err := trust.ParseRoot(d.holds.Root)
	if err != nil {
		return nil, err
	}
	offer, err := wire.DecodeOffer(reply)
	if err != nil {
		return nil, err
	}
	return d.client.Verify(ctx, root, d.holds, offer)
}
