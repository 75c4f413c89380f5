package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/version"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/effect"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// releaseService accepts releases and proposals, and serves the repository.
type releaseService struct {
	store    *store.Store
	replica  *replica
	bundles  *bundleStore
	keys     *keyService
	webhooks *webhookService
	log      *slog.Logger
	url      string // where devices reach the server
}

func (s *releaseService) describe(r *http.Request) (api.Server, error) {
	keys, err := s.store.ServerKeys(r.Context())
	if err != nil {
		return api.Server{}, err
	}
	status := s.replica.View().Status()
	server := api.Server{Version: version.String(), URL: s.url, Caller: caller(r), Release: status.Release, Highest: status.Highest, Claimed: status.Claimed, Restore: status.Restore}
	server.LostBlocks = status.LostBlocks
	for _, key := range keys {
		server.Keys = append(server.Keys, attest.PublicKeyOf(key))
	}
	return server, nil
}

func (s *releaseService) listReleases(r *http.Request) ([]api.Release, error) {
	before, beforeErr := number(r, "before", math.MaxInt64, math.MaxInt64)
	limit, limitErr := number(r, "limit", 20, 100)
	if err := errors.Join(beforeErr, limitErr); err != nil {
		return nil, err
	}
	return s.store.Releases(r.Context(), before, int(limit))
}

func (s *releaseService) getRelease(r *http.Request) (api.Release, error) {
	number, _ := strconv.ParseInt(r.PathValue("version"), 10, 64)
	release, err := s.store.Release(r.Context(), number)
	if errors.Is(err, store.ErrNotFound) {
		err = problem.New(wire.CodeNotFound, "policyctl log lists the releases", "there is no release %s", r.PathValue("version"))
	}
	return release, err
}

var errPublishedFirst = problem.New(wire.CodeConflict, "see what changed with policyctl log, and run this again", "someone else published first; nothing was changed")

// publish accepts a release only if devices would.
func (s *releaseService) publish(r *http.Request, p api.Publication) (api.Release, error) {
	ctx := r.Context()
	if err := s.replica.catchUp(ctx); err != nil {
		return api.Release{}, err
	}
	repo := s.replica.repository.Load()
	if repo.release != nil && bytes.Equal(repo.release.Signed.Targets, p.Release.Targets) && p.Base < repo.head.Release {
		return s.store.Release(ctx, repo.head.Release) // sent again, because the reply was lost
	}
	if p.Base != repo.head.Release {
		return api.Release{}, errPublishedFirst
	}
	if len(p.Roots) > 0 && !caller(r).Role.Allows(api.Admin) {
		return api.Release{}, problem.New(wire.CodeForbidden, "ask an admin to do this", "a new trust root needs the admin role")
	}
	roots, err := repo.roots.Extend(p.Roots...)
	if err != nil {
		return api.Release{}, err
	}
	release, err := s.verify(ctx, roots, p)
	if err != nil {
		return api.Release{}, err
	}
	key, err := s.replica.keyNamedBy(ctx, roots.Latest())
	if err != nil {
		return api.Release{}, err
	}
	online, err := signOnline(release, repo.head.Online.Version, key)
	if err != nil {
		return api.Release{}, err
	}

	if plan := release.Manifest.Rollout; plan != nil && p.Base < plan.Next.Version && plan.Next.Version < release.Manifest.Version && !repo.head.Restore.AwaitsRelease() {
		if err := s.store.NoteMissedRollout(ctx, plan.Next.Version); err != nil {
			return api.Release{}, err
		}
	}
	published := api.Release{Version: release.Manifest.Version, Published: time.Now().UTC(), Publisher: caller(r).Name, Signed: release.Signed}
	effects := effect.Of(release.Manifest, s.replica.archive.Manifest)
	if err := s.store.Publish(ctx, p.Base, roots[len(repo.roots):], published, online, effects...); errors.Is(err, store.ErrConflict) {
		return api.Release{}, errPublishedFirst
	} else if err != nil {
		return api.Release{}, err
	}
	s.log.Info("published", "release", published.Version, "by", published.Publisher)
	ctx = context.WithoutCancel(ctx)
	return published, errors.Join(s.replica.catchUp(ctx), s.keys.reissueReceipts(ctx))
}

// backfill puts back a past release that a restore lost, for the history and the evidence. No device is offered it.
func (s *releaseService) backfill(r *http.Request, lost api.PastRelease) (struct{}, error) {
	repo := s.replica.repository.Load()
	release, err := repo.roots.Verify(lost.Signed)
	if err != nil {
		return struct{}{}, err
	}
	if release.Manifest.Version >= repo.head.Release {
		return struct{}{}, badRequest("release %d is not in the past", release.Manifest.Version)
	}
	if err := s.bundles.keep(r.Context(), release, nil); err != nil {
		return struct{}{}, err
	}
	if lost.Published.After(repo.published[repo.head.Release]) {
		return struct{}{}, badRequest("release %d cannot have been published after release %d", release.Manifest.Version, repo.head.Release)
	}
	past := api.Release{Version: release.Manifest.Version, Published: cmp.Or(lost.Published, release.Manifest.Created), Publisher: caller(r).Name, Signed: release.Signed}
	if err := s.store.Backfill(r.Context(), past); !errors.Is(err, store.ErrConflict) {
		return struct{}{}, err
	}
	return struct{}{}, nil
}

// maxCreatedSkew is how far ahead a release may be dated. Devices take that date as the earliest that it can be.
const maxCreatedSkew = 10 * time.Minute

func (s *releaseService) verify(ctx context.Context, roots trust.Chain, p api.Publication) (*trust.Release, error) {
	if roots.At(1) == nil {
		return nil, badRequest("the first release must bring every trust root, from version 1")
	}
	release, err := roots.Latest().Verify(p.Release)
	switch now := time.Now(); {
	case err != nil:
		return nil, err
	case release.Manifest.Version <= p.Base:
		return nil, badRequest("release %d is not above release %d", release.Manifest.Version, p.Base)
	case now.After(release.Expires) || now.After(roots.Latest().Expires()):
		return nil, problem.New(trust.CodeExpired, "check your clock, or run policyctl renew", "the release or its trust root has expired")
	case release.Manifest.Created.Sub(now) > maxCreatedSkew:
		return nil, problem.New(wire.CodeBadRequest, "correct the clock of your machine or the server", "the release is dated %s, which is in the future", release.Manifest.Created)
	}
	var base *trust.Release
	if repo := s.replica.repository.Load(); repo.head.Release == p.Base {
		base = repo.release
	}
	return release, s.bundles.keep(ctx, release, base)
}

// serveFile serves the TUF repository, and the bundle files of past releases.
func (s *releaseService) serveFile(w http.ResponseWriter, r *http.Request, _ []byte) error {
	name := r.PathValue("name")
	data, ok := s.replica.repository.Load().files[name]
	if digest, _, _ := strings.Cut(path.Base(name), "."); !ok && name == trust.BundleFile(bundle.Digest(digest)) {
		var err error
		if data, err = s.store.Bundle(r.Context(), bundle.Digest(digest)); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	if data == nil {
		return notFound("the repository has no %s", name)
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(deadlineWriter{w}, r, "", time.Time{}, bytes.NewReader(data))
	return nil
}
