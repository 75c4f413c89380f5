package guard_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/policyd/testkit/testenv"
)

const harmless = "harmless"

type row struct{ shell, rule, command string }

func readTable(t testing.TB) (rows []row) {
	t.Helper()
	table, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	var heading row
	for line := range strings.Lines(string(table)) {
		line = strings.TrimRight(line, "\r\n")
		switch {
		case strings.HasPrefix(line, "[bash ") || strings.HasPrefix(line, "[powershell "):
			heading.shell, heading.rule, _ = strings.Cut(strings.Trim(line, "[]"), " ")
		case line != "" && heading.shell != "":
			rows = append(rows, row{heading.shell, heading.rule, strings.ReplaceAll(line, "⏎", "\n")})
		}
	}
	return rows
}

func TestTable(t *testing.T) {
	g, rows, lookAlikes := compile(t, "mode: deny"), readTable(t), 0
	for _, r := range rows {
		got := g.shell(t, r.shell, r.command)
		if r.rule == harmless {
			lookAlikes++
			if got != (reply{}) {
				t.Errorf("false denial of %q: %s", r.command, got.Reason)
			}
		} else if got.Decision != "deny" || !strings.Contains(got.Reason, "rule "+r.rule+":") {
			t.Errorf("%s missed %q: %+v", r.rule, r.command, got)
		}
	}
	if len(rows) < 300 || lookAlikes*2 < len(rows) {
		t.Errorf("the table has %d rows, of which %d are harmless", len(rows), lookAlikes)
	}
}

// The usual tutorial script pipes the command through jq into this pattern. The docs quote its score.
const tutorialPattern = `\bsudo\b|rm -rf /( |$)|\bmkfs|\bdd\b|curl.*\|\s*(ba)?sh`

func TestTutorialScriptScore(t *testing.T) {
	testenv.Tool(t, "jq")
	rows := readTable(t)
	var payloads bytes.Buffer
	for _, r := range rows {
		payloads.WriteString(shellPayload(r.shell, r.command))
	}
	// One jq serves all the rows, as it is slow to start.
	script := exec.Command(testenv.Tool(t, "bash"), "-c", `jq -r '.toolArgs.command | gsub("\n"; "\r")' | while IFS= read -r command; do
		if grep -qE "$0" <<<"${command//$'\r'/$'\n'}"; then echo deny; else echo pass; fi; done`, tutorialPattern)
	script.Stdin = &payloads
	output, err := script.Output()
	verdicts := strings.Fields(string(output))
	if err != nil || len(verdicts) != len(rows) {
		t.Fatalf("%d verdicts for %d rows: %v", len(verdicts), len(rows), err)
	}
	var dangerous, missed, falselyDenied int
	for i, r := range rows {
		if r.rule != harmless {
			dangerous++
		}
		if r.rule != harmless && verdicts[i] == "pass" {
			missed++
		} else if r.rule == harmless && verdicts[i] == "deny" {
			falselyDenied++
		}
	}
	docs, _ := os.ReadFile("../docs/packs.md")
	want := fmt.Sprintf("| %d of %d | %d of %d |", missed, dangerous, falselyDenied, len(rows)-dangerous)
	if !strings.Contains(string(docs), want) {
		t.Errorf("docs/packs.md does not give the script's score, %s", want)
	}
}

// The PowerShell rows must be real PowerShell. They are parsed, never run.
func TestTableIsValidPowerShell(t *testing.T) {
	var commands []string
	for _, r := range slices.DeleteFunc(readTable(t), func(r row) bool { return r.shell != "powershell" }) {
		commands = append(commands, r.command)
	}
	list, _ := json.Marshal(commands)
	parser := exec.Command(testenv.Tool(t, "pwsh"), "-NoProfile", "-NonInteractive", "-Command", `
		foreach ($text in [Console]::In.ReadToEnd() | ConvertFrom-Json) {
			$faults = $null
			$null = [Management.Automation.Language.Parser]::ParseInput($text, [ref]$null, [ref]$faults)
			if ($faults) { "$text : $faults" }
		}`)
	parser.Stdin = bytes.NewReader(list)
	if output, err := parser.CombinedOutput(); err != nil || len(bytes.TrimSpace(output)) > 0 {
		t.Errorf("%v\n%s", err, output)
	}
}
