// Package workspace finds a call's git branch, working tree and Kubernetes context.
//
// It reads the small files in which git and kubectl keep them, up to a limit, and runs nothing.
// What it cannot read is "", which no rule matches.
package workspace

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const (
	maxGitFile    = 4 << 10
	maxKubeconfig = 8 << 20 // a cluster with its certificates takes about 6 kB
)

// Workspace is the machine as one call sees it.
type Workspace struct {
	Getenv func(name string) string // the session's variables; by default this process's

	dir, home string
	tops      map[string]string
	files     map[string]string
}

// New takes the call's working folder and the user's home. Either may be empty.
func New(dir, home string) *Workspace {
	return &Workspace{Getenv: os.Getenv, dir: dir, home: home, tops: map[string]string{}, files: map[string]string{}}
}

// WorkingTree returns the top of the git working tree that holds the call's folder, or outside any the folder itself.
func (w *Workspace) WorkingTree() string { return cmp.Or(w.top(w.dir), w.dir) }

// top returns the nearest folder, from dir upwards, that has a .git.
func (w *Workspace) top(dir string) string {
	top, known := w.tops[dir]
	if known || !filepath.IsAbs(dir) {
		return top
	}
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		top = dir
	} else if parent := filepath.Dir(dir); parent != dir {
		top = w.top(parent)
	}
	w.tops[dir] = top
	return top
}

// Branch returns the branch that is checked out in dir. As for git, the session's GIT_DIR comes first.
func (w *Workspace) Branch(dir string) string {
	top := w.top(dir)
	gitDir := filepath.Join(top, ".git")
	if named := w.Getenv("GIT_DIR"); named != "" {
		gitDir = resolve(dir, named)
	} else if top == "" {
		return ""
	}
	if linked, ok := strings.CutPrefix(w.read(gitDir, maxGitFile), "gitdir:"); ok { // a linked working tree or a submodule
		gitDir = resolve(top, strings.TrimSpace(linked))
	}
	_, branch, _ := strings.Cut(w.read(filepath.Join(gitDir, "HEAD"), maxGitFile), "ref: refs/heads/")
	return strings.TrimSpace(branch)
}

// KubeContext returns the current context of the first file in config that has one, as kubectl does.
// An empty config means the session's KUBECONFIG, or else ~/.kube/config.
func (w *Workspace) KubeContext(dir, config string) string {
	for _, file := range filepath.SplitList(cmp.Or(config, w.Getenv("KUBECONFIG"), filepath.Join(w.home, ".kube", "config"))) {
		if context := currentContext(w.read(resolve(dir, file), maxKubeconfig)); context != "" {
			return context
		}
	}
	return ""
}

// currentContext finds the key on a line of its own, in YAML or JSON. Linking a YAML parser would slow the start of every call.
func currentContext(kubeconfig string) string {
	for line := range strings.Lines(strings.TrimPrefix(kubeconfig, "\uFEFF")) {
		if key, value, _ := strings.Cut(line, ":"); strings.Trim(key, " \t{\"'") == "current-context" {
			value, _, _ = strings.Cut(value, " #")
			return strings.Trim(value, " \t\r\n\"',}")
		}
	}
	return ""
}

func resolve(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// read returns the start of a regular file. It opens nothing else, since a pipe would block.
func (w *Workspace) read(name string, limit int64) string {
	text, known := w.files[name]
	if known {
		return text
	}
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		if file, err := os.Open(name); err == nil {
			defer file.Close()
			data, _ := io.ReadAll(io.LimitReader(file, limit)) // a part is as good as the whole, if it has the line
			text = string(data)
		}
	}
	w.files[name] = text
	return text
}
