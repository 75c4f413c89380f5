#!/bin/sh
# Removes policyd and its policy.
[ ! -x {{.MacFolder}}/uninstall-policyd ] || exec {{.MacFolder}}/uninstall-policyd
