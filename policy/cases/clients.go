package cases

import (
	"cmp"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compile"
	"example.com/policyd/client/compilers"
	"example.com/policyd/client/copilot"
	"example.com/policyd/client/copilot/hookplan"
	"example.com/policyd/client/hookrun"
	"example.com/policyd/guard/event"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/problem"
)

// clientGuard is the guard as one client besides Copilot runs it on one system.
type clientGuard struct {
	compile.Client
	system bundle.OS
	hooks  []bundle.SmokeHook // as they start; each call sets their event and input
}

// guardIn finds a client's guard in a bundle's smoke tests, which run each hook that can stop the user's work.
func guardIn(from *bundle.Bundle, system bundle.OS, c compile.Client) clientGuard {
	g := clientGuard{Client: c, system: system}
	for _, test := range from.Targets[system].Smoke {
		if test.Hooks[0].Client == c.Info().Name {
			g.hooks = append(g.hooks, test.Hooks[0])
		}
	}
	return g
}

func ungoverned(name string) error {
	return problem.New("usage", "add it to clients in policy.yaml", "the policy does not govern %s", name)
}

// planAll plans for each client that a subject governs, or only for the one named.
func (f file) planAll(on subject, only string) (all []planned) {
	for _, name := range governed(on.bundle) {
		switch c := compilers.For(name); {
		case only != "" && name != only:
		case c == nil:
			all = append(all, f.plan(on.system, on.hooks, on.excepted)...)
		case judgedHere(on.system):
			all = append(all, f.planFor(guardIn(on.bundle, on.system, c), on.hooks, on.excepted)...)
		}
	}
	return all
}

// planOne plans a call for a client, by default the first that the bundle governs.
func planOne(from *bundle.Bundle, system bundle.OS, name string, c Case) (planned, error) {
	clients := governed(from)
	if name = cmp.Or(name, clients[0]); !slices.Contains(clients, name) {
		return planned{}, ungoverned(name)
	}
	other := compilers.For(name)
	if other == nil {
		hooks, err := copilot.ParseHooks(from.Targets[system].Documents[client.CopilotHooks])
		return planned{c, hookplan.For(hooks, c.call(system))}.inUsualFolders(system), err
	}
	if !judgedHere(system) {
		return planned{}, problem.New("usage", "run this on "+system.Title()+", or try the call for copilot", "the guard reads the calls of %s by the system that it runs on", name)
	}
	p, made := guardIn(from, system, other).plan(c)
	if !made {
		return p, problem.New("usage", "use Copilot's names, such as view, create, edit, web_fetch or SERVER-TOOL", "%s makes no such call", other.Info().Title)
	}
	return p.inUsualFolders(system), nil
}

// governed lists the clients that a bundle has a policy for. They are the same on each system.
func governed(b *bundle.Bundle) []string {
	target := b.Targets[bundle.Linux]
	return slices.DeleteFunc(compilers.Names(), func(name string) bool {
		if c := compilers.For(name); c != nil {
			return target.Documents[c.Info().Slot] == ""
		}
		return target.Documents[client.CopilotHooks] == "" && len(target.Documents) > 0 && target.Documents[client.CopilotSettings] == ""
	})
}

// judgedHere reports whether the guard on this machine reads a client's commands as one on the system does.
// Most clients do not say which shell a command is for.
func judgedHere(system bundle.OS) bool { return (system == bundle.Windows) == (host == bundle.Windows) }

// plan returns a case in the client's terms, and whether the client makes such a call.
func (g clientGuard) plan(c Case) (planned, bool) {
	asCopilot, kind := c.call(g.system), event.Tool
	call := compile.Call{Dir: hookrun.WorkDirVar, Tool: asCopilot.Tool, Args: asCopilot.Args}
	if dir, given := c.Input["cwd"].(string); given {
		call.Dir = dir
	}
	if c.event() == copilot.UserPromptSubmitted {
		prompt, _ := c.Input["prompt"].(string)
		kind, call.Prompt = event.Prompt, cmp.Or(prompt, "Say hello")
	} else if c.event() != copilot.PreToolUse {
		return planned{}, false
	}
	if c.Expect == hookrun.Ask && !g.Info().CanAsk {
		c.Expect = hookrun.Deny
	}
	c.client = g.Info().Name
	p, payload := planned{Case: c}, g.Payload(call)
	if i := slices.IndexFunc(g.hooks, func(hook bundle.SmokeHook) bool { return hook.Argv[2] == string(kind) }); i >= 0 {
		p.Hooks = []bundle.SmokeHook{g.hooks[i]}
		p.Hooks[0].Event, _ = payload["hook_event_name"].(string)
		p.Hooks[0].Stdin = plainjson.Line(payload)
	}
	return p, payload != nil
}

// planFor is [file.plan] for a client besides Copilot, whose hooks are given to tell the cases that are about them.
func (f file) planFor(g clientGuard, hooks copilot.Hooks, excepted bool) (all []planned) {
	for _, c := range []Case{{Name: "harmless: echo hi", Command: "echo hi"}, {Name: "harmless: a prompt", Event: copilot.UserPromptSubmitted}} {
		c.harmless = true
		if p, made := g.plan(c); made && len(p.Hooks) > 0 {
			all = append(all, p)
		}
	}
	for _, c := range f.Cases {
		if excepted || !c.appliesTo(g.system) || !c.isFor(g.Info().Name) || len(c.Clients) == 0 && c.mayBeAbout(hookplan.For(hooks, c.call(g.system))) {
			continue
		}
		if p, made := g.plan(c); made {
			all = append(all, p.inUsualFolders(g.system))
		}
	}
	return all
}

func (c Case) isFor(client string) bool {
	return len(c.Clients) == 0 || slices.Contains(c.Clients, client)
}

// mayBeAbout reports whether the case expects something that may come from the admin's own hooks in a plan.
func (c Case) mayBeAbout(plan hookplan.Plan) bool {
	stops := c.Expect != hookrun.Allow && c.Expect != hookrun.None
	return c.Output != "" || stops && (len(plan.HTTP) > 0 || slices.ContainsFunc(plan.Hooks, isNotGuard))
}

// ClientSmoke is [Suite.Smoke] for a client besides Copilot, whose hooks are given. It starts the guard without a shell.
func (s *Suite) ClientSmoke(group string, system bundle.OS, c compile.Client, guard compile.Guard, hooks copilot.Hooks, excepted bool) (tests []bundle.SmokeTest) {
	g := clientGuard{Client: c, system: system}
	for _, hook := range guard.Hooks {
		if hook.Banner != "" {
			continue
		}
		g.hooks = append(g.hooks, bundle.SmokeHook{
			Name: "guard", Client: c.Info().Name,
			Argv: append([]string{bundle.GuardVar}, hook.Args...), Env: hook.Env, TimeoutSec: compile.TimeoutSec,
		})
	}
	for _, p := range s.onDevice(group).planFor(g, hooks, excepted) {
		if len(p.Hooks) > 0 {
			tests = append(tests, bundle.SmokeTest{Name: c.Info().Name + ":" + p.title(), Hooks: p.Hooks, Want: string(p.Expect), Harmless: p.harmless})
		}
	}
	return tests
}
