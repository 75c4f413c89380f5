#!/bin/sh
# Installs the newest policyd package in this folder, joins, and waits for policy. It can be run again.
set -eu
cd "$(dirname "$0")"
fail() {
	echo "install.sh: $1" >&2
	exit 2
}
[ "$(id -u)" = 0 ] || fail "run this as root"

case $(uname -m) in
x86_64) processor=amd64 ;;
aarch64) processor=arm64 ;;
*) fail "there is no package for $(uname -m)" ;;
esac
format=rpm
[ ! -s /var/lib/dpkg/status ] || format=deb
package=$(printf '%s\n' policyd-*-"$processor.$format" | sort -V | tail -n 1)
[ -f "$package" ] || fail "put policyd-VERSION-$processor.$format beside this script"

folder=/etc/policyd
{{template "write-config" .}}

wanted=$(echo "$package" | cut -d- -f2)
installed=$({{.LinuxFolder}}/policyd --version 2>/dev/null | cut -d' ' -f3)
if [ "$(printf '%s\n' "$wanted" "$installed" | sort -V | tail -n 1)" != "$installed" ]; then
	if [ $format = deb ]; then dpkg --install "$package"; else rpm --upgrade "$package"; fi
fi

if [ -d /run/systemd/system ]; then
	systemctl --quiet enable --now policyd.service
else
{{- if .WSL}}
	# The service starts with the distribution's next start. Until then, one sync protects it.
	if [ -x /lib/systemd/systemd ] && ! grep -qs '^ *systemd *=' /etc/wsl.conf; then
		grep -qs '^\[boot\]' /etc/wsl.conf || printf '\n[boot]\n' >>/etc/wsl.conf
		sed -i '/^\[boot\]/a systemd=true' /etc/wsl.conf
	fi
	{{.LinuxFolder}}/policyd sync
	exit 0
{{- else}}
	# Joining now would give every copy of an image the same identity.
	echo "systemd is not running: policyd joins when it next starts"
	exit 0
{{- end}}
fi

for _ in $(seq 60); do
{{- if .ReportOnly}}
	{{.LinuxFolder}}/policyd status --json 2>/dev/null | grep -q '"newest": [1-9]' && echo "policyd has joined, and only reports" && exit 0
{{- else}}
	{{.LinuxFolder}}/policyd status >/dev/null 2>&1 && break
{{- end}}
	sleep 1
done
exec {{.LinuxFolder}}/policyd status
