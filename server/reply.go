package server

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	json "github.com/go-json-experiment/json/v1" // as encoding/json, but it copies what is already JSON several times faster
	"github.com/prometheus/client_golang/prometheus"

	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/listen"
	"example.com/policyd/server/load"
	"example.com/policyd/sync/wire"
)

// responder turns a handler's error into a reply, and counts the outcomes.
type responder struct {
	requests   *prometheus.CounterVec
	failureLog limitedLog
}

// handler serves a request, or returns the error to send.
type handler func(http.ResponseWriter, *http.Request) error

// answer sends a handler's Problem to the caller. Any other error is ours, and only the log has it.
func (s *responder) answer(serve handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := serve(w, r)
		if err == nil {
			s.requests.WithLabelValues(r.Pattern, "ok").Inc()
			return
		}
		if _, ok := errors.AsType[*problem.Problem](err); !ok {
			// Reply even if the context has ended: the caller may still be reading, and would take an empty 200 for success.
			if r.Context().Err() == nil {
				s.failureLog.Error("request failed", "route", r.Pattern, "error", err)
			}
			err = problem.New(wire.CodeBusy, "try again shortly; the server's log has the details", "the server could not do that")
		}
		summary := problem.Summarize(err)
		s.requests.WithLabelValues(r.Pattern, string(summary.Code)).Inc()
		if overload, ok := errors.AsType[load.Overload](err); ok {
			w.Header().Set("Retry-After", strconv.Itoa(int(overload.RetryAfter.Seconds())))
		} else if summary.Code == wire.CodeBusy || summary.Code == wire.CodeRateLimited {
			w.Header().Set("Retry-After", strconv.Itoa(1+rand.N(10)))
		}
		_ = writeJSON(w, api.StatusOf(summary.Code), summary)
	})
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	return json.NewEncoder(deadlineWriter{w}).Encode(value)
}

// returning makes a handler of a function that returns the reply's JSON.
func returning[Out any](serve func(*http.Request) (Out, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		out, err := serve(r)
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, out)
	}
}

// listing is [returning] for a function that takes nothing from the request.
func listing[Out any](list func(context.Context) (Out, error)) handler {
	return returning(func(r *http.Request) (Out, error) { return list(r.Context()) })
}

// taking is [returning] for a request that has a JSON body of at most limit bytes.
func taking[In, Out any](limit int64, serve func(*http.Request, In) (Out, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := readBody(w, r, limit)
		if err != nil {
			return err
		}
		in, err := decode[In](body)
		if err != nil {
			return err
		}
		return returning(func(r *http.Request) (Out, error) { return serve(r, in) })(w, r)
	}
}

// readBody reads a request that is not over limit. Beyond [listen.ReadPatience], it allows a second for each 16 KB.
func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, badRequest("cannot read the request, whose limit is %d bytes", limit)
	}
	if r.ContentLength < 0 || r.ContentLength > 16<<10 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(listen.ReadPatience + time.Duration(limit>>14)*time.Second))
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 16<<10)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return nil, badRequest("cannot read the request, whose limit is %d bytes", limit)
	} else if err != nil {
		return nil, load.Busy(time.Second, "the request did not arrive whole and in time")
	}
	return body.Bytes(), nil
}

// writeTimeout is how long a reader may take over one write.
const writeTimeout = 5 * time.Minute

// deadlineWriter gives up on a reader that has stalled.
type deadlineWriter struct{ http.ResponseWriter }

func (w deadlineWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
	return w.ResponseWriter.Write(p)
}

func decode[T any](body []byte) (value T, err error) {
	if err := json.Unmarshal(body, &value); err != nil {
		return value, badRequest("the request is not the JSON that this route takes: %w", err)
	}
	return value, nil
}

// number returns a whole number from a request's query, or fallback if there is none.
func number(r *http.Request, name string, fallback, most int64) (int64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > most {
		return 0, badRequest("%s must be a whole number from 0 to %d", name, most)
	}
	return n, nil
}

func badRequest(format string, args ...any) error {
	return problem.New(wire.CodeBadRequest, "", format, args...)
}

func notFound(format string, args ...any) error {
	return problem.New(wire.CodeNotFound, "", format, args...)
}
