package script

import "strings"

// among reports whether word is in a space-separated list. Such lists cost nothing at start-up.
func among(word, list string) bool {
	if word == "" || !strings.Contains(list, word) {
		return false
	}
	for item := range strings.SplitSeq(list, " ") {
		if item == word {
			return true
		}
	}
	return false
}

type option struct{ name, value string }

// options is a command line taken apart.
type options struct {
	given    []option
	operands []string
}

// parse reads arguments as getopt does. Valued lists the options that take a value.
func parse(args []string, valued string) (o options) {
	for len(args) > 0 {
		front := parseFront(args, valued)
		o.given = append(o.given, front.given...)
		if used := len(args) - len(front.operands); len(front.operands) == 0 || used > 0 && args[used-1] == "--" {
			o.operands = append(o.operands, front.operands...)
			break
		}
		o.operands, args = append(o.operands, front.operands[0]), front.operands[1:]
	}
	return o
}

// parseFront stops at the first operand, as programs that run another do.
func parseFront(args []string, valued string) (o options) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		arg := args[0]
		if args = args[1:]; arg == "--" {
			break
		}
		name, value, attached := strings.Cut(arg, "=")
		if arg[1] != '-' && !among(name, valued) {
			for name, value = arg[:2], arg[2:]; value != "" && !among(name, valued); name, value = "-"+value[:1], value[1:] {
				o.given = append(o.given, option{name: name})
			}
			attached = value != ""
		}
		if !attached && len(args) > 0 && among(name, valued) {
			value, args = args[0], args[1:]
		}
		o.given = append(o.given, option{name, value})
	}
	o.operands = args
	return o
}

func (o options) has(names string) bool { return len(o.values(names)) > 0 }

func (o options) values(names string) (values []string) {
	for _, given := range o.given {
		if among(given.name, names) {
			values = append(values, given.value)
		}
	}
	return values
}

func first(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return list[0]
}

func after(list []string, n int) []string { return list[min(n, len(list)):] }

// splitLast separates the sources of a copy from its destination.
func splitLast(list []string) (sources, destination []string) {
	if len(list) < 2 {
		return list, nil
	}
	return list[:len(list)-1], list[len(list)-1:]
}
