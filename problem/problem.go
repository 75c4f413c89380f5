// Package problem gives errors a stable code and a remedy.
package problem

import (
	"errors"
	"fmt"
)

// Code names a kind of problem. Scripts, the API and evidence match on it, so it never changes.
type Code string

// Problem is an error that says what to do about it.
type Problem struct {
	Code   Code
	Remedy string // printed as "hint: ..."
	Err    error
}

// New returns a Problem whose cause is formatted as by [fmt.Errorf].
func New(code Code, remedy, format string, args ...any) error {
	return &Problem{Code: code, Remedy: remedy, Err: fmt.Errorf(format, args...)}
}

func (p *Problem) Error() string { return p.Err.Error() }
func (p *Problem) Unwrap() error { return p.Err }

// Is reports whether err is a Problem with the given code.
func Is(err error, code Code) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Code == code
}

// Summary is a problem as it is stored, signed or sent.
type Summary struct {
	Code   Code   `json:"code"`
	Cause  string `json:"cause"`
	Remedy string `json:"remedy,omitempty"`
}

// Unknown is the code of an error that is not a Problem.
const Unknown Code = "error"

// Summarize describes err, and returns nil for nil.
func Summarize(err error) *Summary {
	if err == nil {
		return nil
	}
	if p, ok := errors.AsType[*Problem](err); ok {
		return &Summary{Code: p.Code, Cause: err.Error(), Remedy: p.Remedy}
	}
	return &Summary{Code: Unknown, Cause: err.Error()}
}

// Err turns the summary back into an error.
func (s *Summary) Err() error {
	return &Problem{Code: s.Code, Remedy: s.Remedy, Err: errors.New(s.Cause)}
}
