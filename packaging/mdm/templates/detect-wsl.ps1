# The app counts as installed only while every distribution has policyd, so a new one gets it too.
{{template "find-wsl"}}
{{template "version-check" .}}
foreach ($distribution in $distributions) {
    $version = & $wsl --distribution $distribution --user root --exec {{.LinuxFolder}}/policyd --version 2>$null
    if (-not (Test-Version $version)) { exit 1 }
}
Write-Output "policyd is in $($distributions.Count) of $($distributions.Count) WSL distributions"
exit 0
