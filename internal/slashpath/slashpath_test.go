package slashpath

import "testing"

func TestWithin(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"/etc", "/etc"}: true, {"/etc/a/b", "/etc"}: true, {"/etcetera", "/etc"}: false, {"/", "/etc"}: false,
		{"/etc", "/"}: true, {"c:/users", "c:/"}: true, {"d:/users", "c:/"}: false,
		{"a/b", "."}: true, {"../a", ".."}: true, {"..a", ".."}: false,
	} {
		if got := Within(pair[0], pair[1]); got != want {
			t.Errorf("Within(%q, %q) = %v", pair[0], pair[1], got)
		}
	}
}
