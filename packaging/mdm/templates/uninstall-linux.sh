#!/bin/sh
# Removes policyd, its policy and its configuration.
set -eu
if dpkg --status policyd >/dev/null 2>&1; then
	dpkg --purge policyd
elif rpm --query policyd >/dev/null 2>&1; then
	rpm --erase policyd
	rm -rf /etc/policyd /var/lib/policyd /var/log/policyd
fi
