# Removes policyd and its policy from each of this user's WSL distributions.
{{template "find-wsl"}}
{{template "each-wsl" "uninstall.sh"}}
