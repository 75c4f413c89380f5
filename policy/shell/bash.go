package shell

import (
	"errors"
	"maps"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// MaxLength is the longest command: Windows allows a command line 32,767 characters.
const MaxLength = 32_000

// Bash reads a command that starts in dir with the variables of env.
func Bash(text, dir string, env map[string]string) (*Command, error) {
	c := &Command{dir: dir}
	return c, c.readBash(text, env)
}

type bashReader struct {
	*Command
	variables map[string]string
}

func (c *Command) readBash(text string, env map[string]string) error {
	if len(text) > MaxLength {
		return errors.New("it is too long")
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
	if err != nil {
		return err
	}
	if c.depth == 0 && len(file.Stmts) == 1 {
		_, c.Simple = file.Stmts[0].Cmd.(*syntax.CallExpr)
	}
	r := bashReader{c, map[string]string{}}
	maps.Copy(r.variables, env)
	if c.depth == 0 {
		c.Variables = r.variables
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		r.visit(node)
		if c.depth == 0 && c.POSIXOnly == "" {
			c.POSIXOnly = posixOnly(node)
		}
		return true
	})
	return nil
}

func (r bashReader) visit(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.Word:
		r.Words = append(r.Words, r.text(node.Parts, false))
	case *syntax.Assign:
		if node.Name != nil && node.Value != nil {
			r.variables[node.Name.Value] = r.text(node.Value.Parts, false)
		}
	case *syntax.CallExpr:
		argv := make([]string, len(node.Args))
		for i, arg := range node.Args {
			argv[i] = r.text(arg.Parts, false)
		}
		r.call(argv)
	}
}

// text removes quotes and fills in the variables that are known.
func (r bashReader) text(parts []syntax.WordPart, quoted bool) string {
	const longest = 4096 // bounds what repeated assignments can grow to
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(unescape(part.Value, quoted))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(r.text(part.Parts, true))
		case *syntax.ParamExp:
			if value := r.parameter(part); text.Len()+len(value) < longest {
				text.WriteString(value)
			}
		case *syntax.CmdSubst:
			text.WriteString("$(" + firstProgram(part) + ")")
		default:
			text.WriteString("$()")
		}
	}
	return text.String()
}

func unescape(literal string, quoted bool) string {
	var text strings.Builder
	for i := 0; i < len(literal); i++ {
		if literal[i] == '\\' && i+1 < len(literal) && (!quoted || strings.IndexByte("$`\"\\", literal[i+1]) >= 0) {
			i++
		}
		text.WriteByte(literal[i])
	}
	return text.String()
}

func (r bashReader) parameter(p *syntax.ParamExp) string {
	if p.Param == nil {
		return "$()"
	}
	name := p.Param.Value
	if isPlaceholder(p) {
		return "${" + name + "}"
	}
	if value, known := r.variables[name]; known {
		return value
	}
	return "$" + name
}

// isPlaceholder reports whether p is exactly one of the ${POLICY_...} texts that a device replaces.
func isPlaceholder(p *syntax.ParamExp) bool {
	return p.Param != nil && strings.HasPrefix(p.Param.Value, "POLICY_") && int(p.End().Offset()-p.Pos().Offset()) == len(p.Param.Value)+len("${}")
}

func firstProgram(substitution *syntax.CmdSubst) string {
	if len(substitution.Stmts) > 0 {
		if call, ok := substitution.Stmts[0].Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			return call.Args[0].Lit()
		}
	}
	return ""
}
