#!/bin/sh
# Reports policyd's state to Jamf's inventory.
policyd={{.MacFolder}}/policyd
result='<result>not-installed</result>'
[ ! -x "$policyd" ] || result=$("$policyd" status --format jamf 2>/dev/null)
echo "${result:-<result>unknown</result>}"
