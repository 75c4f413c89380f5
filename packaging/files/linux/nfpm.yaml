name: {{.Name}}
version: {{.Version}}
arch: {{.Architecture}}
maintainer: {{quote .Maintainer}}
license: Apache-2.0
section: admin
priority: optional
mtime: {{.Time.Format "2006-01-02T15:04:05Z"}}
description: |
{{- if eq .Name "policyd"}}
  agent that keeps GitHub Copilot policy in force
  It installs the hooks and settings that an administrator signed, repairs
  them when they change, and reports what it finds to a policy server.
{{- else}}
  server that distributes GitHub Copilot policy
  It hands signed releases to the policyd agent on each machine, keeps the
  evidence that they send back, and shows the state of the fleet.
{{- end}}
contents:
{{- range .Programs}}
  - {src: {{.}}, dst: {{$.Folder}}/{{.}}}
{{- end}}
  - {src: {{.Name}}.service, dst: /usr/lib/systemd/system/{{.Name}}.service}
{{- if eq .Name "policy-server"}}
  - {src: policy-server.sysusers, dst: /usr/lib/sysusers.d/policy-server.conf}
  - {dst: /etc/policy-server, type: dir, file_info: {mode: 0755}}
  - {src: policy-server.env, dst: /etc/policy-server/policy-server.env, type: config|noreplace, file_info: {mode: 0600}}
{{- end}}
  - {src: LICENSE, dst: /usr/share/licenses/{{.Name}}/LICENSE, type: license, packager: rpm}
  - {src: copyright, dst: /usr/share/doc/{{.Name}}/copyright, packager: deb}
  - {src: changelog.gz, dst: /usr/share/doc/{{.Name}}/changelog.gz, packager: deb}
  - {src: lintian-overrides, dst: /usr/share/lintian/overrides/{{.Name}}, packager: deb}
scripts: {postinstall: postinstall, preremove: preremove, postremove: postremove}
overrides:
  deb:
    recommends: [ca-certificates]
deb:
  signature: {key_file: {{quote .KeyFile}}}
rpm:
  buildhost: localhost
  signature: {key_file: {{quote .KeyFile}}}
