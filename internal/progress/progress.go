// Package progress shows how far a long job has come.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

const (
	width       = 30
	onTerminal  = 200 * time.Millisecond
	inLog       = 15 * time.Second
	firstChange = time.Second // a shorter job shows nothing
)

// Bar redraws one line on a terminal, and elsewhere prints a line now and then.
type Bar struct {
	w           io.Writer
	what        string
	terminal    bool
	start, next time.Time
	drawn       int // the length of the line on the terminal
}

// New starts the clock for a job that counts what, such as "devices".
func New(w io.Writer, what string) *Bar {
	file, ok := w.(*os.File)
	b := &Bar{w: w, what: what, terminal: ok && term.IsTerminal(int(file.Fd())), start: time.Now()}
	if b.next = b.start.Add(inLog); b.terminal {
		b.next = b.start.Add(firstChange)
	}
	return b
}

// Set shows that done of total are finished, where 0 < done <= total.
func (b *Bar) Set(done, total int) {
	now := time.Now()
	if now.Before(b.next) {
		return
	}
	left := now.Sub(b.start) / time.Duration(done) * time.Duration(total-done)
	line := fmt.Sprintf("%d of %d %s, %s left", done, total, b.what, left.Round(time.Second))
	if !b.terminal {
		fmt.Fprintln(b.w, line)
		b.next = now.Add(inLog)
		return
	}
	line = fmt.Sprintf("[%-*s] %s", width, strings.Repeat("=", width*done/total), line)
	fmt.Fprintf(b.w, "\r%-*s", b.drawn, line)
	b.drawn, b.next = max(b.drawn, len(line)), now.Add(onTerminal)
}

// Clear removes the bar from the terminal.
func (b *Bar) Clear() {
	if b.drawn > 0 {
		fmt.Fprintf(b.w, "\r%*s\r", b.drawn, "")
		b.drawn = 0
	}
}
