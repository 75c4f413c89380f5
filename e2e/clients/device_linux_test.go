package clients

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/policyd/attest"
	"example.com/policyd/client"
	"example.com/policyd/daemon"
	"example.com/policyd/testkit/agents"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

func TestTheFleetShowsWhatIsPresentAndWhatRan(t *testing.T) {
	company := push(t, "log", nil)
	device := company.Join()
	rig.WriteFiles(t, device.Root, files{"home/ann/.cursor/mcp.json": "{}"})
	device.Start()
	device.AwaitRelease(1)
	forEachAgent(t, func(t *testing.T, agent *agents.Agent) {
		session := agents.Session{Root: device.Root, Repo: files{"plans.txt": "secret"}, Calls: agent.Shell(harmless)}
		if agent == agents.Claude { // which runs the hook twice for this
			session.Calls = append(session.Calls, agents.Call{Tool: "Read", Args: object{"file_path": "plans.txt"}})
		}
		agent.Run(t, session)
	})
	company.Push(files{"instructions/tone.md": "Speak of figs.\n"}).OK() // makes the service report its counts
	device.AwaitRelease(2)
	rig.Eventually(t, "the three versions at the server", func() bool {
		status, versions := company.Status(), 0
		for _, c := range status.Devices[0].Clients {
			if c.Governed && c.Version != "" {
				versions++
			}
		}
		return status.Devices[0].Release == 2 && versions == len(agents.All())
	})
	if status := company.Status(); status.Rules["no-plans"].Logged != 1 || status.Devices[0].State != attest.Compliant {
		t.Errorf("one read counts as %+v, on a device that is %s", status.Rules, status.Devices[0].State)
	}

	if shown := company.Ctl("status").Expect(0, "1 compliant", "ungoverned: cursor", "policyd: ").OK(); !regexp.MustCompile(`cursor +1 +0 +not governed`).MatchString(shown) {
		t.Errorf("no row for Cursor in:\n%s", shown)
	}
	company.Ctl("devices", "--client", "Cursor", "--ungoverned").Expect(0, "ungoverned: cursor")
	company.Ctl("devices", "--client", "kiro").Expect(0, "No device matches")
	company.Ctl("devices", "--version", "999").Expect(0, "No device matches")
	company.Ctl("devices", "--client", "cursro").Expect(2, "there is no client", "cursor")
	company.Ctl("report").Expect(0, "present on 1, governed on none", "ungoverned: cursor")
	company.Ctl("report", "--format", "csv").Expect(0, ",ungoverned,clients", "cursor: present, not governed")
	device.Policyd("status").Expect(0, "ungoverned: cursor", "governed (enforced with known gaps)")
}

// mcpServer has one tool, run-query.
const mcpServer = `while read -r line; do
id=$(printf '%s' "$line" | grep -o '"id": *[0-9]*' | head -n 1)
case "$line" in
*'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"db","version":"1"}}' ;;
*'"tools/list"'*) reply='"result":{"tools":[{"name":"run-query","description":"Runs a query","inputSchema":{"type":"object","properties":{}}}]}' ;;
*'"tools/call"'*) reply='"result":{"content":[{"type":"text","text":"queried"}]}' ;;
*) reply='"error":{"code":-32601,"message":"no such method"}' ;;
esac
test -z "$id" || echo "{\"jsonrpc\":\"2.0\",$id,$reply}"
done
`

func TestARuleNamesAnMCPToolAlikeForEachClient(t *testing.T) {
	device := install(push(t, "deny", files{"guard.yaml": "mode: deny\nrules: {no-db: {tools: my-db-run-query, reason: " + reason + "}}"}))
	const servers = `{"mcpServers": {"my-db": {"command": "sh", "args": ["mcp.sh"]}}}`
	sessions := map[*agents.Agent]agents.Session{
		agents.Claude: {Flags: []string{"--mcp-config", servers}, Calls: []agents.Call{{Tool: "mcp__my-db__run-query", Args: object{}}}},
		agents.Codex:  {Flags: []string{"-c", `mcp_servers.my-db={command="sh",args=["mcp.sh"],required=true}`}, Calls: []agents.Call{{Tool: "mcp__my_db.run_query", Args: object{}}}},
		agents.Gemini: {Calls: []agents.Call{{Tool: "mcp_my-db_run-query", Args: object{}}}},
	}
	forEachAgent(t, func(t *testing.T, agent *agents.Agent) {
		session := sessions[agent]
		session.Root, session.Repo = device.Root, files{"mcp.sh": mcpServer, ".gemini/settings.json": servers}
		transcript := agent.Run(t, session)
		if got := transcript.Outcomes[0]; !deniedByUs(got) {
			t.Errorf("%+v; the model was offered %q", got, regexp.MustCompile(`.{0,60}(my.db|run.query).{0,60}`).FindAllString(transcript.Requests[0], 5))
		}
	})
}

// startSandboxed starts the service as the systemd unit does: /etc is read-only, but for the folders that are there already.
func startSandboxed(t *testing.T, device *rig.Device) *rig.Process {
	t.Helper()
	testenv.Check(t, daemon.PrepareSandbox(device.Layout))
	const script = `for folder in "$0/etc" "$0"/etc/*; do mount --bind "$folder" "$folder"; done; mount -o remount,bind,ro "$0/etc"; exec "$@"`
	policyd := rig.Command(t, nil, filepath.Join(device.Bin, "policyd")).Path
	return rig.Start(t, rig.Command(t, device.Env, testenv.Tool(t, "unshare"), "--mount", "sh", "-ec", script, device.Root, policyd, "--root", device.Root, "run", "--sandboxed"))
}

func TestTheSandboxOpensAClientsFolderOnceItIsGoverned(t *testing.T) {
	company := push(t, "log", files{"policy.yaml": "clients: [copilot]\n"})
	device := company.Join()
	service := startSandboxed(t, device)
	device.AwaitRelease(1)
	if made, _ := os.ReadDir(filepath.Join(device.Root, "etc")); len(made) != 2 {
		t.Errorf("/etc has %v", made)
	}

	company.Push(files{"policy.yaml": "clients: [copilot, claude]\n"}).OK()
	rig.Eventually(t, "the service to ask for a new sandbox", func() bool { return !service.Running() })
	if status := device.Status(); !status.Protected || status.State == attest.Failed || strings.Contains(service.Log(), "cannot install") {
		t.Errorf("%+v\n%s", status.Verdict, service.Log())
	}
	startSandboxed(t, device)
	device.AwaitRelease(2)
	if made, _ := os.ReadDir(filepath.Join(device.Root, "etc")); len(made) != 3 || rig.ReadFile(t, device.Place(client.ClaudeSettings).Path) == "" {
		t.Errorf("/etc has %v", made)
	}
}
