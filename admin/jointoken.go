package admin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/wire"
)

// JoinToken makes a token with the group and limits of request.
func (r *Repository) JoinToken(ctx context.Context, request api.Token) (wire.JoinToken, error) {
	release, err := r.Published()
	if err != nil {
		return wire.JoinToken{}, err
	}
	groups := release.Manifest.Newest().Groups
	if _, ok := groups[request.Group]; !ok {
		return wire.JoinToken{}, problem.New(bundle.CodeUnknownGroup, "choose one of: "+strings.Join(slices.Sorted(maps.Keys(groups)), ", "),
			"the published policy has no group %q", request.Group)
	}
	request.Role = api.Joiner
	var made api.NewToken
	if err := r.session.JSON(ctx, http.MethodPost, api.TokensPath, request, &made); err != nil {
		return wire.JoinToken{}, err
	}
	root := r.Roots.Latest()
	return wire.JoinToken{
		Server: cmp.Or(release.Manifest.Server, r.Server.URL, r.session.Address()),
		Fleet:  root.Fleet, RootVersion: root.Version(), Root: root.Digest(), Group: request.Group, Secret: made.Secret,
	}, nil
}
