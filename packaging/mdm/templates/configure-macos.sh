#!/bin/sh
# Gives policyd its join token, before or after the pkg. A profile could carry it, but every user can read a profile.
set -eu
folder=/Library/policyd/config
{{template "write-config" .}}
