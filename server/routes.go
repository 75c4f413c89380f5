package server

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/wire"
)

// route is one operation of the API.
type route struct {
	pattern string
	role    api.Role // that an API token needs; "" where serve checks credentials itself
	serve   handler
}

// routeTables holds every route. Each file adds its own, in its init function.
var routeTables []func(*Server) []route

func addRoutes(table func(*Server) []route) { routeTables = append(routeTables, table) }

func (s *Server) routes() (all []route) {
	for _, table := range routeTables {
		all = slices.Concat(all, table(s))
	}
	return all
}

func init() {
	addRoutes(func(s *Server) []route { return []route{{"GET /healthz", "", s.health}} })
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		serve := route.serve
		if route.role != "" {
			serve = s.require(route.role, serve)
		}
		mux.Handle(route.pattern, s.answer(serve))
	}
	mux.Handle("/v1/", s.answer(s.require(api.Auditor, func(_ http.ResponseWriter, r *http.Request) error {
		return problem.New(wire.CodeNotFound, "check that the server is as new as this program", "this server has no %s %s", r.Method, r.URL.Path)
	})))
	mux.Handle("/", s.dashboard())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set(wire.TimeHeader, strconv.FormatInt(time.Now().UnixMilli(), 10))
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}

func (s *Server) health(w http.ResponseWriter, r *http.Request) error {
	if err := s.store.Ping(r.Context()); err != nil {
		return err
	}
	_, err := w.Write([]byte("ok\n"))
	return err
}
