// Command policy-guard is the hook that applies guard.yaml to Copilot's sessions.
//
//go:debug updatemaxprocs=0
package main

import (
	"os"

	"example.com/policyd/guard"
	_ "example.com/policyd/internal/stack" // reserves the main goroutine's
)

func main() {
	os.Exit(guard.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
