package main

import (
	"fmt"
	"io"

	"example.com/policyd/attest"
	"example.com/policyd/internal/display"
)

// writeClients prints on how many devices each coding agent is present, and on how many of those it is governed.
func writeClients(w io.Writer, clients attest.FleetClients) {
	if len(clients) == 0 {
		return
	}
	fmt.Fprintln(w)
	table := display.NewTable(w, "CLIENT", "PRESENT", "GOVERNED", "STRENGTH", "SEEN RUNNING", "VERSIONS")
	defer table.Flush()
	for _, name := range clients.Names() {
		c := clients[name]
		table.Row(name, c.Present, c.Governed, c.Hold(), c.SeenRunning, c.Versions.String())
	}
}
