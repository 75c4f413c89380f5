#!/bin/sh
# Starts the service if it was switched off, and brings policy up to date.
launchctl enable system/{{.Label}}
launchctl print system/{{.Label}} >/dev/null 2>&1 || launchctl bootstrap system {{.Plist}}
{{.MacFolder}}/policyd sync
exec {{.MacFolder}}/policyd status
