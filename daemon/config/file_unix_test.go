//go:build unix

package config

import (
	"os"
	"testing"
)

func TestSecretsAreTakenFromUsersSight(t *testing.T) {
	for text, want := range map[string]os.FileMode{
		"join_token: abc": 0o600, "jion_token: abc": 0o600, "abc": 0o600, "proxy: http://u:p@proxy": 0o600, "proxy: http://proxy": 0o644,
	} {
		layout := newLayout(t)
		for path, content := range map[string]string{layout.ConfigFile: text, TokenFile(layout): "abc"} {
			write(t, path, content)
			if err := os.Chmod(path, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		_, _ = Load(layout)
		file, _ := os.Stat(layout.ConfigFile)
		token, _ := os.Stat(TokenFile(layout))
		if content, _ := os.ReadFile(layout.ConfigFile); file.Mode() != want || token.Mode() != 0o600 || string(content) != text {
			t.Errorf("%q: modes %v and %v, content %q", text, file.Mode(), token.Mode(), content)
		}
	}
}

func TestFileThatUsersCanWriteIsRefused(t *testing.T) {
	layout := newLayout(t)
	write(t, layout.ConfigFile, "report_only: true\njoin_token: abc")
	if err := os.Chmod(layout.ConfigFile, 0o666); err != nil {
		t.Fatal(err)
	}
	for range 2 { // the first must not have made the file trustworthy
		if got, err := Load(layout); got != defaults || err == nil {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}
