# Installs policyd in each of this user's WSL distributions, where Copilot reads the Linux paths.
{{template "find-wsl"}}
{{template "each-wsl" "install.sh"}}
