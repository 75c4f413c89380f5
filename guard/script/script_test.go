package script

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"example.com/policyd/guard/effect"
)

// A panic would deny a call, so each program's reader gets arguments in every odd order.
func TestNoCommandPanics(t *testing.T) {
	table, err := os.ReadFile("../testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	commands := strings.Split(strings.ReplaceAll(string(table), "⏎", " \r "), "\n")
	odd := strings.Fields("'' \"\" - -- / : @ = $ ` $( ( ) { } [ ] < > >> 2> & && | ; , . :: @{ @' # % + -c -e -m -exec -name -I -o /c $@ ${a[@]} $_ é \\")
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		words := strings.Split(commands[random.IntN(len(commands))], " ")
		for range 1 + random.IntN(3) {
			at, other := random.IntN(len(words)), strings.Split(commands[random.IntN(len(commands))], " ")
			switch random.IntN(5) {
			case 0:
				words = words[:at+1]
			case 1:
				words[at] = odd[random.IntN(len(odd))]
			case 2:
				words[at] += odd[random.IntN(len(odd))]
			case 3:
				words[at] = words[at][:random.IntN(len(words[at])+1)]
			default:
				words[at] = other[random.IntN(len(other))]
			}
		}
		text := strings.ReplaceAll(strings.Join(words, " "), "\r", "\n")
		for _, language := range []Language{Bash, PowerShell, cmd, zsh} {
			func() {
				defer func() {
					if cause := recover(); cause != nil {
						t.Fatalf("language %d, %q: %v", language, text, cause)
					}
				}()
				_, _ = Read(language, text, effect.NewPlace("/home/ann/project", "/home/ann"))
			}()
		}
	}
}
