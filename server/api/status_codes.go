package api

import (
	"cmp"
	"net/http"

	"example.com/policyd/problem"
	"example.com/policyd/sync/wire"
)

var statuses = map[problem.Code]int{
	wire.CodeUnauthorized:  http.StatusUnauthorized,
	wire.CodeUnknownDevice: http.StatusUnauthorized,
	wire.CodeForbidden:     http.StatusForbidden,
	wire.CodeRevoked:       http.StatusForbidden,
	wire.CodeNotFound:      http.StatusNotFound,
	wire.CodeConflict:      http.StatusConflict,
	wire.CodeStaleRequest:  http.StatusPreconditionFailed,
	wire.CodeRateLimited:   http.StatusTooManyRequests,
	wire.CodeBusy:          http.StatusServiceUnavailable,
}

// StatusOf returns the HTTP status that goes with a problem.
func StatusOf(code problem.Code) int { return cmp.Or(statuses[code], http.StatusBadRequest) }
