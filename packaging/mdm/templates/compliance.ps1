# Prints the one line of JSON that compliance-rules.json judges.
{{template "find-policyd"}}
$line = {{template "not-installed"}}
if (Test-Path -LiteralPath $policyd) {
    $line = & $policyd status --format intune
    if (-not $line) { $line = {{template "no-answer"}} }
}
Write-Output $line
exit 0
