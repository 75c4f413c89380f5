package attest_test

import (
	"testing"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
)

func TestAnotherFailureDoesNotHideThatASystemIsUnguarded(t *testing.T) {
	index := &bundle.Index{Targets: map[bundle.OS]bundle.Target{bundle.Linux: {}, bundle.Windows: {Unguarded: []string{"scan"}}}}
	examine := func(system bundle.OS, failure *attest.Failure) attest.Observation {
		return attest.ExamineOwn(index, nil, &attest.Status{Facts: attest.Facts{OS: system}, Bundle: bundle.Sum(nil), Failure: failure})
	}
	if seen := examine(bundle.Linux, nil); seen.Unguarded || seen.Failure != nil {
		t.Errorf("a guarded system: %+v", seen)
	}
	if seen := examine(bundle.Windows, nil); !seen.Unguarded || seen.Failure.Code != attest.CodeUnguarded {
		t.Errorf("an unguarded system: %+v", seen)
	}
	other := &attest.Failure{Summary: problem.Summary{Code: "disk-full"}}
	if seen := examine(bundle.Windows, other); !seen.Unguarded || seen.Failure != other {
		t.Errorf("with another failure: %+v", seen)
	}
}
