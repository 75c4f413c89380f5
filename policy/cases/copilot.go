package cases

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compilers"
	"example.com/policyd/client/copilot"
	"example.com/policyd/client/copilot/hookplan"
	"example.com/policyd/client/copilot/realcli"
	"example.com/policyd/client/hookrun"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/problem"
)

// onCopilot asks the installed CLI whether it loads each group's Linux policy, and repeats the preToolUse cases on it.
func (s *Suite) onCopilot(ctx context.Context, w *workspace, subjects []subject) (results []*Result, err error) {
	alike := map[string][]*Result{}
	for _, on := range subjects {
		if on.system != bundle.Linux || !slices.Contains(governed(on.bundle), compilers.Copilot) {
			continue
		}
		f := s.of(on.group)
		plans := f.plan(on.system, on.hooks, on.excepted)
		key := string(on.bundle.Digest) + plainjson.Line(plans)
		if alike[key] == nil {
			alike[key], err = f.repeat(ctx, w, on, plans)
			if problem.Is(err, realcli.CodeUnavailable) {
				cause := problem.Summarize(err)
				return []*Result{{Name: "the Copilot CLI", Copilot: true, Status: NotRun, NotRun: []string{cause.Cause + ": " + cause.Remedy}}}, nil
			} else if err != nil {
				return nil, err
			}
			results = append(results, alike[key]...)
		}
		for _, r := range alike[key] {
			r.Copilot = true
			r.cover(on.group, on.system)
		}
	}
	return results, nil
}

func (f file) repeat(ctx context.Context, w *workspace, on subject, plans []planned) ([]*Result, error) {
	if err := on.files.place(); err != nil {
		return nil, err
	}
	loaded, err := w.checkLoads(ctx, on)
	if err != nil {
		return nil, err
	}
	results := []*Result{loaded}
	var harmless, written []planned
	for _, p := range plans {
		switch {
		case p.event() != copilot.PreToolUse && p.harmless:
		case p.event() != copilot.PreToolUse || len(p.Input) > 0 || len(p.HTTP) > 0 || p.Setting() != "":
			r := p.newResult()
			r.Status, r.NotRun = NotRun, []string{"only preToolUse calls with no input, branch, context or http hook can be repeated"}
			results = append(results, r)
		case p.harmless:
			harmless = append(harmless, p)
		default:
			written = append(written, p)
		}
	}
	first, err := w.session(ctx, on, harmless, f.skipped)
	if err != nil {
		return nil, err
	}
	second, err := w.session(ctx, on, written, func(string) bool { return false })
	return slices.Concat(results, first, second), err
}

// sandbox shows the CLI the given documents, with placeholders filled in, and the bundle's files.
func (w *workspace) sandbox(on subject, target bundle.Target) (realcli.Sandbox, error) {
	etc, err := os.MkdirTemp(w.dir, "etc-")
	if err != nil {
		return realcli.Sandbox{}, err
	}
	paths := w.paths(on.files)
	index := bundle.Index{Digest: on.bundle.Digest, Targets: map[bundle.OS]bundle.Target{on.system: target}}
	rendered, files := index.Render(on.system, paths), map[string]string{}
	if len(rendered.Documents[client.CopilotHooks]) > 0 {
		files["policy.d/policy.json"] = string(rendered.Documents[client.CopilotHooks])
	}
	if len(rendered.Documents[client.CopilotSettings]) > 0 {
		files["managed-settings.json"] = string(rendered.Documents[client.CopilotSettings])
	}
	sandbox := realcli.Sandbox{
		Etc: etc, Mounts: map[string]string{paths.PolicyDir: paths.PolicyDir},
		Env: []string{"PATH=" + index.Replacer(paths).Replace(strings.Join(w.searchPath(on), ":")), "USER=developer"},
	}
	if w.guard != "" {
		sandbox.Mounts[w.guard] = w.guard
	}
	return sandbox, realcli.WriteEtc(etc, files)
}

func (w *workspace) checkLoads(ctx context.Context, on subject) (*Result, error) {
	sandbox, err := w.sandbox(on, on.bundle.Targets[on.system])
	if err != nil {
		return nil, err
	}
	client, err := realcli.Open(ctx, sandbox)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	found, err := client.Hooks()
	if err != nil {
		return nil, err
	}
	settings, err := client.Settings()
	if err != nil {
		return nil, err
	}
	r := &Result{Name: "the policy loads", Status: Passed, Warnings: found.Warnings}
	if r.Problem = strings.TrimSpace(strings.Join(found.Errors, "; ") + " " + settings.Error); r.Problem != "" {
		r.Status = Failed
	}
	return r, nil
}

// session puts the calls to the preToolUse hooks alone. The CLI is given no tool that could carry out a call,
// so a dangerous one that the hooks let through does nothing.
func (w *workspace) session(ctx context.Context, on subject, plans []planned, skipped func(hook string) bool) ([]*Result, error) {
	if len(plans) == 0 {
		return nil, nil
	}
	guards := copilot.Hooks{}
	for _, event := range []copilot.Event{copilot.PreToolUse, copilot.PreToolUse.Pascal()} {
		for i, name := range hookplan.Names(on.hooks[event]) {
			if !skipped(name) {
				guards[event] = append(guards[event], on.hooks[event][i])
			}
		}
	}
	sandbox, err := w.sandbox(on, bundle.Target{Documents: bundle.Documents{client.CopilotHooks: guards.Encode()}})
	if err != nil {
		return nil, err
	}
	session := realcli.Session{Sandbox: sandbox, Flags: []string{"--available-tools=glob"}, NoAllowAll: true}
	for _, p := range plans {
		call := p.call(on.system)
		text, isPatch := call.Args.(string)
		if !isPatch {
			text = plainjson.Line(call.Args)
		}
		session.Calls = append(session.Calls, realcli.Call{Tool: call.Tool, Args: strings.ReplaceAll(text, hookrun.WorkDirVar, ".")})
	}
	transcript, err := realcli.Run(ctx, session)
	if err != nil {
		return nil, fmt.Errorf("repeating the cases of group %s: %w", on.group, err)
	}
	results := make([]*Result, len(plans))
	for i, p := range plans {
		p.Output, p.Rule = "", "" // the CLI does not show them
		j := trial{planned: p, result: p.newResult()}
		j.result.Decision = decisionOf(transcript.Outcomes[i])
		j.judge()
		results[i] = j.result
	}
	return results, nil
}

// decisionOf reads the hooks' decision from what the CLI told the model.
func decisionOf(outcome realcli.Outcome) hookrun.Decision {
	const by = "a hook"
	rest, denied := strings.CutPrefix(outcome.Text, "Denied by preToolUse hook")
	if outcome.Ran || !denied {
		return hookrun.Decision{Verdict: hookrun.Allow}
	}
	if reason, meant := strings.CutPrefix(rest, ": "); meant {
		return hookrun.Decision{Verdict: hookrun.Deny, By: by, Reason: reason}
	}
	if reason, asked := strings.CutPrefix(rest, " (unable to ask user for confirmation): "); asked {
		return hookrun.Decision{Verdict: hookrun.Ask, By: by, Reason: reason}
	}
	broken := hookrun.Errored(client.CopilotProtocol, by, string(copilot.PreToolUse), "the CLI does not say how")
	return hookrun.Decision{Verdict: broken.Verdict, By: by, Reason: broken.Reason, Hooks: []hookrun.Outcome{broken}}
}
