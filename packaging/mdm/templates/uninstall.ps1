# Removes whichever version of policyd is installed, and its policy.
$code = 0
foreach ($product in (New-Object -ComObject WindowsInstaller.Installer).RelatedProducts('{{"{"}}{{.UpgradeCode}}{{"}"}}')) {
    $code = (Start-Process msiexec.exe -ArgumentList "/x $product /qn /norestart" -Wait -PassThru).ExitCode
}
exit $code
