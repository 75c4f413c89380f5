package main

import (
	"bytes"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"text/template"
	"time"
)

//go:embed files
var files embed.FS

// stage is a folder of files for a packaging tool. Their modes and times owe nothing to the
// machine that builds them. After a failure its methods do nothing, and err holds the cause.
type stage struct {
	dir  string
	time time.Time
	err  error
}

func (r *release) newStage() *stage {
	dir, err := os.MkdirTemp(r.work, "stage-")
	return &stage{dir: dir, time: r.Time, err: err}
}

func (s *stage) write(name string, mode fs.FileMode, content []byte) {
	if s.err != nil {
		return
	}
	path := filepath.Join(s.dir, name)
	s.err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, mode), os.Chmod(path, mode), os.Chtimes(path, s.time, s.time))
	for dir := filepath.Dir(path); dir != s.dir && s.err == nil; dir = filepath.Dir(dir) {
		s.err = os.Chmod(dir, 0o755)
	}
}

func (s *stage) copy(name string, mode fs.FileMode, source string) {
	content, err := os.ReadFile(source)
	s.err = errors.Join(s.err, err)
	s.write(name, mode, content)
}

// render writes one of the templates under files/.
func (s *stage) render(name string, mode fs.FileMode, source string, data any) {
	var content bytes.Buffer
	t, err := template.New(filepath.Base(source)).Funcs(template.FuncMap{"quote": strconv.Quote}).ParseFS(files, "files/"+source)
	if err == nil {
		err = t.Execute(&content, data)
	}
	s.err = errors.Join(s.err, err)
	s.write(name, mode, content.Bytes())
}
