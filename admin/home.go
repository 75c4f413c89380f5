// Package admin is the admin's side: their login, their keys, and the releases that they sign.
//
// [Open] starts a [Session]. It trusts the server for delivery only: every root
// and release is verified against the roots kept in the admin's [Home].
package admin

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/policyd/internal/privatefile"
	"example.com/policyd/problem"
)

// homeFormat is the version of every file in a [Home].
const homeFormat = 1

// Home is the folder of one admin's settings and keys.
type Home string

// FindHome returns $POLICYCTL_HOME, or policyctl in the user's configuration folder.
func FindHome() (Home, error) {
	if dir := os.Getenv("POLICYCTL_HOME"); dir != "" {
		dir, err := filepath.Abs(dir)
		return Home(dir), err
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", problem.New("no-home", "set POLICYCTL_HOME", "there is nowhere to keep settings and keys: %w", err)
	}
	return Home(filepath.Join(dir, "policyctl")), nil
}

func (h Home) path(name string) string { return filepath.Join(string(h), filepath.FromSlash(name)) }

// stored wraps a file's content with its format version.
type stored[T any] struct {
	Format int `json:"format"`
	Data   T   `json:"data"`
}

func load[T any](h Home, name string) (value T, found bool, err error) {
	raw, err := os.ReadFile(h.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return value, false, nil
	} else if err != nil {
		return value, false, err
	}
	var file stored[T]
	if err := json.Unmarshal(raw, &file); err != nil || file.Format != homeFormat {
		return value, false, problem.New("damaged-home", "restore it from a backup, or upgrade policyctl", "%s is damaged, or from a newer policyctl", h.path(name))
	}
	return file.Data, true, nil
}

// encode returns a file's content. Only plain data is stored, which cannot fail to encode.
func encode[T any](value T) []byte {
	raw, _ := json.MarshalIndent(stored[T]{homeFormat, value}, "", "  ")
	return append(raw, '\n')
}

func save[T any](h Home, name string, value T) error {
	return privatefile.Write(h.path(name), encode(value))
}

// CheckOutside refuses a policy folder or a static repository that holds this home, whose keys would end up in git or on the web.
func (h Home) CheckOutside(policyDir string) error {
	dir, err := filepath.Abs(policyDir)
	if err != nil {
		return err
	}
	if inside, err := filepath.Rel(dir, string(h)); err == nil && filepath.IsLocal(inside) {
		return problem.New("home-in-policy", "use a folder of its own, or move POLICYCTL_HOME", "%s would hold your keys and token, in %s", policyDir, h)
	}
	return nil
}
