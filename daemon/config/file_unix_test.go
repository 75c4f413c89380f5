//go:build unix

package config

import (
	"os"
	"testing"
)

func TestFileThatUsersCanWriteIsRefused(t *testing.T) {
	layout := newLayout(t)
	write(t, layout.ConfigFile, "report_only: true\njoin_token: abc")
	if err := os.Chmod(layout.ConfigFile, 0o666); err != nil {
		t.Fatal(err)
	}
	if got, err := Load(layout); got != defaults || err == nil {
		t.Errorf("got %+v, %v", got, err)
	}
}
