# Puts the service back as it should be, and brings policy up to date.
{{template "find-policyd"}}
if (-not (Test-Path -LiteralPath $policyd)) {
    Write-Output 'policyd is not installed: assign the app to this device'
    exit 1
}
& $policyd service install
& $policyd sync
& $policyd status --format intune
if ($LASTEXITCODE -ne 0) { exit 1 }
exit 0
