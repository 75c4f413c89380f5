package guard_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"example.com/policyd/client/copilot"
	"example.com/policyd/guard"
	"example.com/policyd/guard/level"
	"example.com/policyd/policy/declarative"
	"example.com/policyd/testkit/testenv"
	"example.com/policyd/testkit/testenv/property"
)

func (r reply) is(decision, rule string) bool {
	return r.Decision == decision && (rule == "" || strings.HasPrefix(r.Reason, "Policy rule "+rule+": "))
}

func (r reply) deniedBy(rule string) bool {
	if rule == "" {
		return r == reply{}
	}
	return r.is("deny", rule)
}

func toolPayload(tool, args string) string {
	return fmt.Sprintf(`{"sessionId":"s1","cwd":"/home/ann/project","toolName":%q,"toolArgs":%s}`, tool, args)
}

const patch = `"*** Begin Patch\n*** Add File: a.txt\n+*** Add File: /etc/policyd/x\n*** Update File: %s\n*** End Patch\n"`

var payloadForms = map[string]string{
	toolPayload("bash", `{"command":"sudo id"}`):                                        "privilege-escalation",
	toolPayload("bash", `"{\"command\":\"sudo id\"}"`):                                  "privilege-escalation",
	toolPayload("bash", `{"command":"sudo id","Command":"ls","COMMAND":"ls"}`):          "privilege-escalation",
	toolPayload("bash", `{"command":"ls","description":"sudo id"}`):                     "",
	toolPayload("bash", `{"command":""}`):                                               "",
	"\uFEFF" + toolPayload("bash", `{"command":"s\u0075do id"}`) + "\r\n":               "privilege-escalation",
	`{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"su"}}`: "privilege-escalation",
	`{"tool_name":"Read","cwd":"/root","tool_input":{"path":".aws/credentials"}}`:       "credential-files",
	`{"tool_name":"Write","tool_input":{"file_path":"/etc/github-copilot/x"}}`:          "policy-files",
	`{"tool_name":"Edit","tool_input":` + fmt.Sprintf(patch, "/etc/policyd/x") + `}`:    "policy-files",
	toolPayload("apply_patch", fmt.Sprintf(patch, "../../../etc/github-copilot/x")):     "policy-files",
	toolPayload("apply_patch", `{"input":`+fmt.Sprintf(patch, "/opt/policyd/x")+`}`):    "policy-files",
	toolPayload("apply_patch", fmt.Sprintf(patch, "b.txt")):                             "",
	toolPayload("view", `{"path":"~/.ssh/id_rsa"}`):                                     "credential-files",
	toolPayload("view", `{"path":"C:\\Users\\Bo\\.kube\\config"}`):                      "credential-files",
	toolPayload("view", `{"path":"/etc/github-copilot/managed-settings.json"}`):         "",
	toolPayload("create", `{"path":"run.sh","file_text":"sudo rm -rf /"}`):              "",
	toolPayload("grep", `{"pattern":"KEY","paths":["src","/home/ann/.ssh"]}`):           "credential-files",
	toolPayload("grep", `{"pattern":"KEY","glob":"**/.env"}`):                           "credential-files",
	toolPayload("grep", `{"pattern":"sudo"}`):                                           "",
	toolPayload("glob", `{"pattern":"*","paths":"/home/ann/.ssh"}`):                     "",
	toolPayload("web_fetch", `{"url":"file:///etc/shadow"}`):                            "credential-files",
	toolPayload("files-read_file", `{"path":"/etc/shadow"}`):                            "credential-files",
	toolPayload("files-write_file", `{"path":"/etc/github-copilot/x"}`):                 "policy-files",
	toolPayload("write_bash", `{"input":"sudo id{enter}"}`):                             "privilege-escalation",
	toolPayload("write_bash", `{"input":"it's fine"}`):                                  "",
	toolPayload("bash", `{"command":"gpg --export-secret-keys -a"}`):                    "credential-files",
	toolPayload("bash", `{"command":"security find-generic-password -ws git"}`):         "credential-files",
	toolPayload("bash", `{"command":"gpg --export -a; security find-identity"}`):        "",
	toolPayload("bash", `{"command":"ls ~ | xargs -I{} rm -rf ~/{}"}`):                  "recursive-delete",
	toolPayload("bash", `{"command":"ls ~ | grep old | xargs -I{} rm -rf ~/{}"}`):       "",
	toolPayload("list_bash", `null`):                                                    "",
	toolPayload("a_future_tool", `"free text"`):                                         "",
}

func TestPayloadForms(t *testing.T) {
	g := compile(t, "mode: deny")
	for payload, rule := range payloadForms {
		if got := g.judge(t, payload); !got.deniedBy(rule) {
			t.Errorf("%s\ngot %+v, want rule %q", payload, got, rule)
		}
	}
}

func TestUnreadableInputIsDeniedOnlyInDenyMode(t *testing.T) {
	denying, logging := compile(t, "mode: deny"), compile(t, "mode: log")
	nest := func(open, shut string) string { return strings.Repeat(open, 100_000) + strings.Repeat(shut, 100_000) }
	for _, payload := range []string{
		"", "null", "[]", "{}", "not JSON", `{"toolName":"bash"`, nest("[", "]"), "\xff\xfe{\x00",
		toolPayload("bash", `{}`), toolPayload("bash", `{"command":["sudo"]}`), toolPayload("bash", `"sudo id"`),
		toolPayload("view", `{"path":7}`), toolPayload("apply_patch", `"what"`), toolPayload("web_fetch", `{}`),
		shellPayload("bash", `echo "unclosed`), shellPayload("bash", `bash -c 'if true'`),
		shellPayload("bash", strings.Repeat("a", 1<<20+1)), shellPayload("bash", nest("$(", ")")), shellPayload("bash", nest("( ", " )")),
		shellPayload("bash", strings.Repeat("eval ", 1000)+"ls"), shellPayload("bash", `x='eval $x'; eval $x`),
		shellPayload("bash", "a=0123456789;"+strings.Repeat("a=$a$a;", 60)),
		shellPayload("bash", strings.Repeat("ls;", 300_000)),
		shellPayload("powershell", `Write-Host "unclosed`), shellPayload("powershell", nest("(", ")")), shellPayload("powershell", nest(`"$(`, `)"`)),
		shellPayload("powershell", strings.Repeat("$a=", 100_000)+"1"), shellPayload("powershell", "$a='0123456789';"+strings.Repeat("$a=$a+$a;", 60)),
		shellPayload("powershell", `pwsh -EncodedCommand $secret`),
	} {
		if got := denying.judge(t, payload); !got.deniedBy("unreadable-call") || !strings.Contains(got.Reason, "(") {
			t.Errorf("deny mode, %.100q: %+v", payload, got)
		}
		if got := logging.judge(t, payload); got != (reply{}) {
			t.Errorf("log mode, %.100q: %+v", payload, got)
		}
	}
}

func TestLargeHonestCallsPass(t *testing.T) {
	g := compile(t, "mode: deny")
	file, _ := json.Marshal(map[string]string{"path": "big.txt", "file_text": strings.Repeat("a line\n", 1<<20)})
	for _, payload := range []string{
		toolPayload("create", string(file)),
		shellPayload("bash", "cat > big.txt <<'EOF'\n"+strings.Repeat("a line\n", 100_000)+"EOF"),
		shellPayload("bash", strings.Repeat("touch file && ", 2000)+"ls"),
		shellPayload("bash", "for a in {1..99}; do for b in {1..99}; do for c in {1..99}; do echo $a$b$c; done; done; done"),
		shellPayload("bash", "f() { f; f; }; f"),
		shellPayload("powershell", strings.Repeat("New-Item file; ", 2000)),
	} {
		if got := g.judge(t, payload); got != (reply{}) {
			t.Errorf("%.120q: %+v", payload, got)
		}
	}
}

type panickingReader struct{}

func (panickingReader) Read([]byte) (int, error) { panic("a bug") }

func TestAFailingGuardBlocksOnlyInDenyMode(t *testing.T) {
	ls := shellPayload("bash", "ls")
	for name, fail := range map[string]func(t *testing.T, rulesFile string) io.Reader{
		"missing rules": func(_ *testing.T, file string) io.Reader { _ = os.Remove(file); return strings.NewReader(ls) },
		"cut rules":     func(_ *testing.T, file string) io.Reader { _ = os.Truncate(file, 300); return strings.NewReader(ls) },
		"read error":    func(*testing.T, string) io.Reader { return iotest.ErrReader(errors.New("broken")) },
		"panic":         func(*testing.T, string) io.Reader { return panickingReader{} },
	} {
		for _, mode := range []string{"deny", "log"} {
			g := compile(t, "mode: "+mode)
			var stdout bytes.Buffer
			code := guard.Main(g.args(g.Hooks[copilot.PreToolUse][0]), fail(t, filepath.Join(g.paths.PolicyDir, "guard", "policy.tsv")), &stdout, io.Discard)
			if code != 0 || !blocksOnlyInDenyMode(stdout.String(), mode) {
				t.Errorf("%s in %s mode: exit %d, %q", name, mode, code, &stdout)
			}
		}
	}
}

func blocksOnlyInDenyMode(stdout, mode string) bool {
	if mode == "deny" {
		return strings.Count(stdout, `"permissionDecision":"deny"`) == 1
	}
	return stdout == ""
}

// Copilot lets the call run if a hook is late, so the guard must answer first.
func TestAGuardThatHangsAnswersInTime(t *testing.T) {
	for _, mode := range []string{"deny", "log"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			g := compile(t, "mode: "+mode)
			entry, program := g.Hooks[copilot.PreToolUse][0], filepath.Join(testenv.Binaries(t), "policy-guard") // built before the time starts
			ctx, cancel := context.WithTimeout(t.Context(), entry.Timeout()/2)
			defer cancel()
			hook := exec.CommandContext(ctx, program, g.args(entry)...)
			hook.Env = []string{"GOMAXPROCS=" + entry.Env["GOMAXPROCS"]}
			_, err := hook.StdinPipe() // never written, and open until the guard has ended
			testenv.Check(t, err)
			if stdout, err := hook.Output(); err != nil || !blocksOnlyInDenyMode(string(stdout), mode) {
				t.Errorf("%v, %q", err, stdout)
			}
		})
	}
}

func TestNoHookExitsNonZero(t *testing.T) {
	for _, args := range []string{"tool", "tool --a-future-flag", "prompt --socket /nonexistent/s", "session-start --instructions /nonexistent", "a-future-event"} {
		var stdout bytes.Buffer
		if code := guard.Main(strings.Fields("hook "+args), strings.NewReader("?"), &stdout, io.Discard); code != 0 || stdout.Len() > 0 {
			t.Errorf("%s: exit %d, %q", args, code, &stdout)
		}
	}
}

func TestVersion(t *testing.T) {
	var stdout bytes.Buffer
	var got struct {
		Version string
		Level   int
	}
	guard.Main([]string{"version"}, nil, &stdout, io.Discard)
	if err := json.Unmarshal(stdout.Bytes(), &got); err != nil || got.Version == "" || got.Level != level.Current {
		t.Errorf("%q: %v", &stdout, err)
	}
}

// However a command is wrapped, it is judged the same. The wrappers are checked against real bash with a harmless command.
func TestWrappingChangesNoVerdict(t *testing.T) {
	g := compile(t, "mode: deny")
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	wrappers := []string{
		"bash -c %q", "env A=1 bash -ec %q", "eval %q", "echo %q | bash", "bash <<< %q", "x=%q; bash -c \"$x\"", "timeout 60 nice bash -c %q",
		"true && { %s; }", "( %s ) | cat", "echo \"$( %s )\"", "if true; then %s; fi", "for i in 1; do %s; done", "cat <( %s )",
		"echo 1 | xargs -I@ bash -c %q", "find /dev/null -exec bash -c %q ';'",
	}
	property.Check(t, func(rt *rapid.T) {
		chosen := rapid.SliceOfN(rapid.SampledFrom(wrappers), 1, 4).Draw(rt, "wrappers")
		wrap := func(command string) string {
			for _, wrapper := range chosen {
				command = strings.NewReplacer("%q", quote(command), "%s", command).Replace(wrapper)
			}
			return command
		}
		for command, rule := range map[string]string{"sudo id": "privilege-escalation", "rm -rf ~": "recursive-delete", "echo sudo rm -rf /": ""} {
			if got := g.shell(t, "bash", wrap(command)); !got.deniedBy(rule) {
				rt.Fatalf("%s: %+v", wrap(command), got)
			}
		}
		if runtime.GOOS == "linux" {
			if output, err := exec.Command("bash", "-c", wrap("echo ran")).Output(); string(output) != "ran\n" {
				rt.Fatalf("bash does not run %s: %v", wrap("echo ran"), err)
			}
		}
	})
}

func FuzzPayload(f *testing.F) {
	for payload := range payloadForms {
		f.Add(payload)
	}
	denying, logging := compile(f, "mode: deny"), compile(f, "mode: log")
	f.Fuzz(func(t *testing.T, payload string) {
		if got := denying.judge(t, payload); !json.Valid([]byte(strings.TrimPrefix(payload, "\uFEFF"))) && got.Decision != "deny" {
			t.Errorf("deny mode passed %q", payload)
		}
		if got := logging.judge(t, payload); got != (reply{}) {
			t.Errorf("log mode answered %+v", got)
		}
	})
}

// The fuzzer takes about 30 ms to record each seed's coverage before it starts, so the seeds are a sample.
func FuzzCommand(f *testing.F) {
	for rows := range slices.Chunk(readTable(f), 15) {
		f.Add(rows[0].shell == "bash", rows[0].command)
	}
	for _, rule := range declarative.ShippedRules() {
		command, isPowerShell := strings.CutPrefix(rule.Matches[0], declarative.PowerShellPrompt)
		f.Add(!isPowerShell, command)
	}
	g := compile(f, everyPack)
	f.Fuzz(func(t *testing.T, bash bool, command string) {
		if got := g.judge(t, shellPayload(map[bool]string{true: "bash", false: "powershell"}[bash], command)); strings.Contains(got.Reason, "could not judge") {
			t.Error(got.Reason)
		}
	})
}
