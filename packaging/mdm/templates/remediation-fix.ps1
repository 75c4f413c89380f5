# Puts the service back as it should be, and brings policy up to date.
{{template "find-policyd"}}
if (-not (Test-Path -LiteralPath $policyd)) {
    Write-Output 'policyd is not installed: assign the app to this device'
    exit 1
}
& $policyd service install | Out-Null
& $policyd sync | Out-Null
{{template "judge"}}
exit 0
