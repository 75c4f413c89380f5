// Package e2e tests the built binaries together, and with the real programs that they work with.
package e2e
