package guard

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"strings"

	"example.com/policyd/guard/effect"
	"example.com/policyd/guard/script"
)

// call is a tool call, whichever form it came in.
type call struct {
	tool     string // as camelCase payloads name it
	command  string
	language script.Language
	typed    bool // the command is input to a running program, and may be no command at all

	files  []string
	access effect.Access
	tree   bool
	urls   []string
}

func (p payload) call() (call, error) {
	c := call{tool: ownName(p.text("toolName", "tool_name"))}
	if c.tool == "" {
		return c, errors.New("the input names no tool")
	}
	var args payload
	var raw string // arguments that are not JSON
	switch given := p.get("toolArgs", "tool_input", "toolInput").(type) {
	case map[string]any:
		args = given
	case string:
		if args, _ = parsePayload([]byte(given)); args == nil {
			raw = given
		}
	}
	if patch := cmp.Or(raw, args.text("input", "patch")); c.tool == "apply_patch" || c.tool == "edit" && patch != "" {
		c.tool, c.access, c.files = "apply_patch", effect.Write, patchedFiles(patch)
		return c, missing(len(c.files) == 0, "the patch names no file")
	}
	err := c.readArguments(args)
	return c, err
}

// ownName undoes the renaming of tools in PascalCase payloads.
func ownName(tool string) string {
	switch tool {
	case "Bash", "shell", "run_in_terminal":
		if runtime.GOOS == "windows" {
			return "powershell"
		}
		return "bash"
	case "Read":
		return "view"
	case "Write":
		return "create"
	case "WebFetch":
		return "web_fetch"
	case "WebSearch":
		return "web_search"
	case "AskUserQuestion":
		return "ask_user"
	case "TodoWrite":
		return "update_todo"
	case "Agent":
		return "task"
	}
	if server, ok := strings.CutPrefix(tool, "mcp__"); ok {
		return strings.Replace(server, "__", "-", 1)
	}
	return strings.ToLower(tool)
}

func (c *call) readArguments(args payload) error {
	if strings.HasSuffix(c.tool, "powershell") {
		c.language = script.PowerShell
	}
	c.files = args.texts("path", "paths", "file_path", "filePath", "source", "destination")
	c.urls = args.texts("url", "urls", "uri")
	switch c.tool {
	case "bash", "powershell":
		command, ok := args["command"].(string)
		c.command = command
		return missing(!ok, "the call has no command")
	case "write_bash", "write_powershell":
		c.command, c.typed = strings.ReplaceAll(args.text("input"), "{enter}", "\n"), true
	case "view", "show_file":
		c.access = effect.Read
		return missing(len(c.files) == 0, "the call has no path")
	case "create", "edit", "str_replace_editor":
		if c.access = effect.Write; args.text("command") == "view" {
			c.access = effect.Read
		}
		return missing(len(c.files) == 0, "the call has no path")
	case "grep", "rg":
		c.search(args.text("glob"))
	case "glob":
		c.access = effect.Name
	case "web_fetch":
		return missing(len(c.urls) == 0, "the call has no URL")
	default:
		c.access = guessAccess(c.tool)
	}
	return nil
}

func (c *call) search(glob string) {
	c.access, c.tree = effect.Read, true
	if len(c.files) == 0 {
		c.files = []string{"."}
	}
	if glob != "" && glob[0] != '!' {
		for i, dir := range c.files {
			c.files[i] = dir + "/" + glob
		}
	}
}

// guessAccess goes by the name of an MCP tool, such as files-write_file.
func guessAccess(tool string) effect.Access {
	for _, word := range strings.FieldsFunc(tool, func(c rune) bool { return c == '-' || c == '_' }) {
		switch word {
		case "write", "edit", "create", "update", "delete", "remove", "move":
			return effect.Write
		}
	}
	return effect.Read
}

func missing(is bool, what string) error {
	if is {
		return errors.New(what)
	}
	return nil
}

func patchedFiles(patch string) (files []string) {
	for line := range strings.Lines(patch) {
		for _, marker := range [...]string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"} {
			if name, ok := strings.CutPrefix(line, marker); ok {
				files = append(files, strings.TrimSpace(name))
			}
		}
	}
	return files
}

// steps returns the use of the tool itself, and then all that its command would run.
func (c call) steps(place effect.Place) (steps []effect.Step, err error) {
	var own effect.Step
	for _, name := range c.files {
		own.Files = append(own.Files, place.File(place.ExpandHome(name), c.access, c.tree))
	}
	for _, address := range c.urls {
		if name, ok := strings.CutPrefix(address, "file://"); ok {
			own.Files = append(own.Files, place.File(effect.LocalPath(name), effect.Read, false))
		} else {
			own.URLs = append(own.URLs, effect.ParseURL(address))
		}
	}
	if c.command != "" {
		if steps, err = script.Read(c.language, c.command, place); c.typed {
			err = nil
		}
	}
	steps = slices.Insert(steps, 0, own)
	for i := range steps {
		steps[i].Tool = c.tool
	}
	return steps, err
}
