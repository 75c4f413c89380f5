package config

import "example.com/policyd/platform"

// Linux has no managed store: its tools write the files.

func readManaged(platform.Layout) ([]entry, error) { return nil, nil }

func forgetManaged(platform.Layout) error { return nil }
