# Intune counts the app as installed on exit code 0 with output.
{{template "find-policyd"}}
{{template "version-check" .}}
if (-not (Test-Path -LiteralPath $policyd)) { exit 1 }
$version = & $policyd --version
if (-not (Test-Version $version)) { exit 1 }
Write-Output $version
exit 0
