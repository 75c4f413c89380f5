# Intune starts the remediation on exit code 1 and on no other.
{{template "find-policyd"}}
if (-not (Test-Path -LiteralPath $policyd)) {
    Write-Output 'policyd is not installed'
    exit 1
}
{{template "judge"}}
if ((Get-Service -Name policyd -ErrorAction SilentlyContinue).Status -ne 'Running') {
    Write-Output 'the policyd service is not running'
    exit 1
}
exit 0
