package admin

import (
	"cmp"
	"context"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"

	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/evidence"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/trust"
)

// Report answers a question from the server's evidence, with releases and bundles verified against this admin's roots.
func (r *Repository) Report(ctx context.Context, q evidence.Question, progress func(done, total int)) (*report.Report, error) {
	body, err := r.openEvidence(ctx, api.EvidencePath, q.When)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	stream, err := evidence.Open(body)
	if err != nil {
		return nil, err
	}
	if err := r.checkRoots(stream); err != nil {
		return nil, err
	}
	stream.Progress, q.When = progress, evidence.When{} // the server has read it, by its own clock
	return stream.Report(ctx, q, func(digest bundle.Digest) (*bundle.Index, error) { return r.index(ctx, digest) })
}

// ExportEvidence writes an archive, sealed with this admin's publisher key. After an error, discard what it wrote.
func (r *Repository) ExportEvidence(ctx context.Context, to io.Writer, when evidence.When, ask Passphrase, progress func(done, total int)) (evidence.Contents, error) {
	if _, err := r.Published(); err != nil {
		return evidence.Contents{}, err
	}
	ring, err := r.session.Home.keyring(ctx, ask)
	if err != nil {
		return evidence.Contents{}, err
	}
	signer, err := ring.signer(ctx, r.Roots.Latest(), trust.PublisherKey)
	if err != nil {
		return evidence.Contents{}, err
	}
	body, err := r.openEvidence(ctx, api.ArchivePath, when)
	if err != nil {
		return evidence.Contents{}, err
	}
	defer body.Close()
	stream, err := evidence.OpenArchive(io.TeeReader(body, to))
	if err == nil {
		err = r.checkRoots(stream)
	}
	if err != nil {
		return evidence.Contents{}, err
	}
	stream.Progress = progress
	err = stream.Seal(to, signer)
	return stream.Contents(), err
}

// checkRoots confirms that a stream's roots start where this admin's do, and leave out none.
func (r *Repository) checkRoots(stream *evidence.Stream) error {
	return cmp.Or(stream.CheckPin(r.Roots[0].Digest()), stream.CheckPin(r.Roots.Latest().Digest()))
}

func (r *Repository) openEvidence(ctx context.Context, path string, when evidence.When) (io.ReadCloser, error) {
	if _, err := r.Published(); err != nil {
		return nil, err
	}
	query := url.Values{"at": {when.At}, "from": {when.From}, "to": {when.To}, "version": {strconv.Itoa(evidence.Format)}}
	return r.session.Open(ctx, transport.Request{Method: http.MethodGet, Target: path + "?" + query.Encode(), Limit: math.MaxInt64})
}
