#!/bin/sh
# Prints policyd's state as one line of JSON. It needs no privileges.
for policyd in {{.LinuxFolder}}/policyd {{.MacFolder}}/policyd; do
	[ -x "$policyd" ] || continue
	line=$("$policyd" status --format intune 2>/dev/null)
	[ -n "$line" ] || line={{template "no-answer"}}
	printf '%s\n' "$line"
	exit 0
done
echo {{template "not-installed"}}
