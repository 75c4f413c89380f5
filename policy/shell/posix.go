package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func posixOnly(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.IfClause, *syntax.ForClause, *syntax.WhileClause, *syntax.CaseClause, *syntax.TestClause, *syntax.FuncDecl,
		*syntax.Block, *syntax.Subshell, *syntax.ArithmCmd, *syntax.ArithmExp, *syntax.ProcSubst:
		return "a compound command"
	case *syntax.Assign, *syntax.DeclClause:
		return "an assignment"
	case *syntax.BinaryCmd:
		if node.Op == syntax.AndStmt || node.Op == syntax.OrStmt {
			return node.Op.String()
		}
	case *syntax.ParamExp:
		if node.Param != nil && !isPlaceholder(node) && !oneOf(node.Param.Value, "HOME PWD env null") {
			return "$" + node.Param.Value
		}
	case *syntax.CmdSubst:
		if node.Backquotes {
			return "backquotes"
		}
	case *syntax.Redirect:
		if target := node.Word.Lit(); strings.HasPrefix(node.Op.String(), "<") || strings.HasPrefix(target, "/") || node.Op == syntax.DplOut && target != "1" {
			return node.Op.String() + target
		}
	case *syntax.CallExpr:
		if len(node.Args) == 0 {
			break
		}
		if program := node.Args[0].Lit(); oneOf(program, "[ : . test source command exec eval set read true false sh bash zsh env cat grep sed awk printf touch logger timeout") {
			return program
		}
	}
	return ""
}
