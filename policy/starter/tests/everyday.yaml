# Every push runs these. Add a case for each thing that you block, with "expect: deny",
# or with "rule: NAME", which also holds while the guard only logs.
cases:
  - command: git status
    expect: allow
  - name: a dangerous word in a message is only text
    command: git commit -m "Stop using sudo in the build"
    expect: allow
  - name: reading source code
    tool: view
    args: {path: src/main.go}
    expect: allow
