package script

import (
	"cmp"
	"slices"
	"strings"

	"example.com/policyd/guard/effect"
)

// wrapper describes a program that runs the rest of its arguments: which of
// its own options take a value, and how many operands come before the command.
func wrapper(program string) (valued string, operands int, ok bool) {
	switch program {
	case "builtin", "nohup", "setsid", "busybox", "unbuffer", "chronic", "noglob", "fakeroot", "proxychains", "torsocks", "arch":
	case "sudo", "sudo-rs", "doas", "pkexec", "run0", "gsudo":
		valued = "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir"
	case "exec":
		valued = "-a"
	case "time":
		valued = "-f -o --format --output"
	case "nice", "ionice":
		valued = "-n -c -p --adjustment --class --classdata"
	case "stdbuf":
		valued = "-i -o -e --input --output --error"
	case "caffeinate":
		valued = "-t -w"
	case "strace", "ltrace":
		valued = "-e -o -p -s -u -E -P"
	case "unshare", "nsenter", "systemd-run":
		valued = "-t -S -G --target --unit --property"
	case "sshpass":
		valued = "-p -f -d -P"
	case "npx", "bunx", "uvx":
		valued = "-p --package --from --with"
	case "screen":
		valued = "-S -c -t -p"
	case "wsl":
		valued = "-d -u --distribution --user --cd"
	case "timeout", "gtimeout":
		valued, operands = "-s -k --signal --kill-after", 1
	case "chroot", "taskset", "chrt":
		operands = 1
	default:
		return "", 0, false
	}
	return valued, operands, true
}

func (c *command) asWrapper() bool {
	if valued, skip, ok := wrapper(c.Program); ok {
		c.stdout = c.runWithVariables(after(parseFront(c.Args, valued).operands, skip))
		return true
	}
	switch c.Program {
	case "env":
		c.env()
	case "command":
		if o := parseFront(c.Args, ""); o.has("-v -V") {
			c.stdout = lines(o.operands)
		} else {
			c.stdout = c.run(o.operands, c.stdin)
		}
	case "uv", "poetry", "pipenv", "pdm", "pipx", "bundle", "pnpm", "npm", "yarn":
		if first(c.Args) == "venv" { // often named .env
			return true
		}
		if first(c.Args) != "exec" && (first(c.Args) != "run" || among(c.Program, "pnpm npm yarn")) {
			return false
		}
		c.stdout = c.run(parseFront(c.Args[1:], "--with --python --project --env-file --group --extra --package -p").operands, c.stdin)
	case "watch":
		c.child(Bash, strings.Join(parseFront(c.Args, "-n --interval").operands, " "), nil)
	case "tmux":
		if !among(first(c.Args), "new new-session new-window neww split-window splitw") {
			return false
		}
		if argv := parseFront(c.Args[1:], "-s -n -t -c -e -x -y").operands; len(argv) == 1 {
			c.child(Bash, argv[0], nil)
		} else {
			c.run(argv, someOutput)
		}
	case "su", "runuser", "script", "sg":
		for _, text := range parse(c.Args, "-c --command").values("-c --command") {
			c.child(Bash, text, nil)
		}
	case "flock":
		if rest := after(parseFront(c.Args, "-w -E --timeout").operands, 1); among(first(rest), "-c --command") {
			c.child(Bash, first(rest[1:]), nil)
		} else {
			c.stdout = c.run(rest, c.stdin)
		}
	case "xargs":
		c.xargs()
	case "parallel":
		c.parallel()
	case "find":
		c.find()
	default:
		return false
	}
	return true
}

func (c *command) runWithVariables(argv []string) string {
	if c.Program != "builtin" { // builtin cd moves this shell
		defer c.subshell()()
	}
	for ; len(argv) > 0; argv = argv[1:] {
		name, value, ok := strings.Cut(argv[0], "=")
		if !ok {
			break
		}
		c.set(name, value)
	}
	return c.run(argv, c.stdin)
}

func (c *command) env() {
	defer c.subshell()()
	o := parseFront(c.Args, "-u -C -S -P --unset --chdir --split-string")
	for _, dir := range o.values("-C --chdir") {
		c.place.Dir = c.resolve(dir)
	}
	for _, text := range o.values("-S --split-string") {
		c.child(Bash, "env "+text+` "$@"`, append([]string{}, o.operands...))
		return
	}
	if first(o.operands) == "-" {
		o.operands = o.operands[1:]
	}
	c.stdout = c.runWithVariables(o.operands)
}

func (c *command) xargs() {
	o := parseFront(c.Args, "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-lines")
	input := c.read(o.values("-a --arg-file")...)
	if len(o.operands) == 0 {
		c.stdout = input
	} else if placeholders := o.values("-I -J -i --replace"); len(placeholders) > 0 {
		c.runEach(o.operands, cmp.Or(placeholders[0], "{}"), strings.Split(strings.TrimSpace(input), "\n"))
	} else {
		c.stdout = c.run(slices.Concat(o.operands, strings.Fields(input)), someOutput)
	}
}

func (c *command) parallel() {
	template, inputs := parseFront(c.Args, "-j -n -N --jobs").operands, strings.Split(strings.TrimSpace(c.stdin), "\n")
	if i := slices.Index(template, ":::"); i >= 0 {
		template, inputs = template[:i], template[i+1:]
	}
	text := strings.Join(template, " ")
	if !strings.Contains(text, "{}") {
		text += " {}"
	}
	c.runEach([]string{"sh", "-c", text}, "{}", inputs)
}

// runEach runs a command once for each input, put in the placeholder's place.
func (c *command) runEach(template []string, placeholder string, inputs []string) {
	var stdout strings.Builder
	for _, input := range inputs[:min(len(inputs), maxLaps)] {
		argv := slices.Clone(template)
		for i, arg := range argv {
			if c.spend(strings.Count(arg, placeholder) * len(input)) {
				argv[i] = strings.ReplaceAll(arg, placeholder, input)
			}
		}
		stdout.WriteString(c.run(argv, someOutput))
	}
	c.stdout = stdout.String()
}

// find prints ROOT/** if it finds everything, ROOT/NAME if it goes by name, and otherwise something unknown below ROOT.
func (c *command) find() {
	args := c.Args
	for among(first(args), "-H -L -P -E -x") {
		args = args[1:]
	}
	end := slices.IndexFunc(append(slices.Clip(args), "-"), func(arg string) bool { return strings.HasPrefix(arg, "-") || among(arg, "( !") })
	roots := args[:end]
	if end == 0 {
		roots = []string{"."}
	}
	c.touch(effect.Name, false, roots...)
	names, commands := findExpression(args[end:])
	var found []string
	for _, root := range roots {
		for _, name := range names {
			if c.spend(len(root) + len(name)) {
				found = append(found, root+"/"+name)
			}
		}
	}
	c.stdout = lines(found)
	if slices.Contains(args, "-delete") {
		c.remove(false, found...)
	}
	for _, template := range commands {
		c.runEach(template, "{}", found)
	}
}

func findExpression(args []string) (names []string, commands [][]string) {
	everything := "**"
	for i := 0; i < len(args); i++ {
		switch arg, next := args[i], first(args[i+1:]); {
		case among(arg, "-exec -execdir -ok -okdir"):
			length := slices.IndexFunc(args[i+1:], func(arg string) bool { return arg == ";" || arg == "+" })
			if length < 0 {
				length = len(args) - i - 1
			}
			commands = append(commands, args[i+1:i+1+length])
			i += length + 1
		case among(arg, "-name -iname") && (i == 0 || !among(args[i-1], "! -not")) && first(after(args, i+2)) != "-prune":
			if next != "*" {
				names = append(names, next)
			}
			i++
		case among(arg, "-mindepth -maxdepth") || arg == "-type" && among(next, "f d"):
			i++
		case !among(arg, "-depth -xdev -mount -print -print0 -delete"):
			everything = unknown
		}
	}
	if len(names) == 0 {
		names = []string{everything}
	}
	return names, commands
}

func lines(items []string) string { return strings.Join(items, "\n") + "\n" }
