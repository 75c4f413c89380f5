package guard

import (
	"runtime"

	"example.com/policyd/guard/effect"
	"example.com/policyd/guard/rules"
	"example.com/policyd/guard/workspace"
)

// Host is what the guard takes from its process. policyctl gives its own, to test a policy without starting one.
type Host struct {
	Getenv   func(name string) string
	ReadFile func(path string) (string, error) // for the policy's files
	Match    func(file string, steps []effect.Step, machine rules.Machine) ([]rules.Hit, error)
}

// home returns the user's home. If there is none, ~ still counts as one.
func (host Host) home() string {
	if runtime.GOOS == "windows" {
		return host.Getenv("USERPROFILE")
	}
	return host.Getenv("HOME")
}

func (host Host) workspace(dir string) *workspace.Workspace {
	w := workspace.New(dir, host.home())
	w.Getenv = host.Getenv
	return w
}
