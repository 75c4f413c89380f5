package report

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/policyd/attest"
)

// slice is one part of a bar that is 100 wide.
type slice struct {
	Name     string
	Count    int
	X, Width float64
}

func slicesOf[K ~string](order []K, counts map[K]int) (parts []slice) {
	total, x := 0, 0.0
	for _, count := range counts {
		total += count
	}
	for _, key := range order {
		if count := counts[key]; count > 0 {
			width := 100 * float64(count) / float64(total)
			parts, x = append(parts, slice{string(key), count, x, width}), x+width
		}
	}
	return parts
}

// plotHeight is in pixels. Horizontal measures are percentages, so that labels keep their size on any screen.
const plotHeight = 150.0

// chart shows the average number of devices in each kind of state, over time.
type chart struct {
	Scale    []level
	Boxes    []box
	Dates    []mark
	Releases []mark
}

// level is a line of the scale.
type level struct {
	Y       float64
	Devices int64
}

type box struct {
	Class               string
	X, Y, Width, Height float64
}

type mark struct {
	X        float64
	Label    string
	WideOnly bool // a phone has no room for the label
}

// position places t in a period, from 0 to 1.
func (p Period) position(t time.Time) float64 {
	return float64(t.Sub(p.From)) / float64(p.To.Sub(p.From))
}

func newChart(s *Summary) *chart {
	var top int64
	for _, interval := range s.Trend {
		length := max(totalOf(interval.To.Sub(interval.From)), 1)
		top = max(top, int64((interval.Time.Observed()+interval.Time.Unobserved+length*99/100)/length))
	}
	if top == 0 {
		return nil
	}
	c := &chart{Releases: releaseMarks(s)}
	for _, devices := range slices.Compact([]int64{0, top / 2, top}) {
		c.Scale = append(c.Scale, level{plotHeight * (1 - float64(devices)/float64(top)), devices})
	}
	layout := "Jan 2"
	if s.Trend[0].To.Sub(s.From) < 24*time.Hour {
		layout = "Jan 2 15:04"
	}
	for i, interval := range s.Trend {
		left, right, y := 100*s.position(interval.From), 100*s.position(interval.To), plotHeight
		t, scale := interval.Time, plotHeight/float64(top)/float64(max(totalOf(interval.To.Sub(interval.From)), 1))
		classes := []string{"failed", "pending", "excepted", "compliant", "unobserved"}
		for j, total := range []Total{t.Breach, t.Pending, t.Excepted, t.Compliant, t.Unobserved} {
			if height := float64(total) * scale; total > 0 {
				y -= height
				c.Boxes = append(c.Boxes, box{classes[j], left, y, (right - left) * 0.88, height})
			}
		}
		if i%(len(s.Trend)/7+1) == 0 && left < 90 {
			c.Dates = append(c.Dates, mark{left, interval.From.UTC().Format(layout), len(c.Dates)%2 == 1 || left > 75})
		}
	}
	return c
}

// releaseMarks labels as many releases as there is room for.
func releaseMarks(s *Summary) (marks []mark) {
	const wideDigit, narrowDigit = 1.3, 3.0 // a digit's share of the plot's width, in percent
	freeWide, freeNarrow := 0.0, 0.0
	for _, change := range s.Changes {
		x, label := 100*s.position(change.Published), fmt.Sprint(change.Release)
		if x < freeWide {
			continue
		}
		room := float64(len(label) + 1)
		marks, freeWide = append(marks, mark{x, label, x < freeNarrow}), x+wideDigit*room
		if x >= freeNarrow {
			freeNarrow = x + narrowDigit*room
		}
	}
	return marks
}

// stripCells is the resolution of a device's timeline on the page.
const stripCells = 120

// drawStrip draws a timeline. Each cell shows the worst that was observed in it, so that a short lapse stays visible.
func drawStrip(b *bytes.Buffer, timeline []Stretch, p Period) {
	if len(timeline) == 0 {
		return
	}
	worstFirst := []attest.State{attest.Failed, attest.Drifted, attest.Conflict, attest.Pending, attest.Excepted, attest.Compliant, attest.Silent, Unobserved}
	var ranks [stripCells]int // 0 for not enrolled
	for _, s := range timeline {
		if s.State == attest.Pending && s.To.Sub(s.From) <= attest.MaxGap {
			continue // every release takes a moment to arrive
		}
		rank := len(worstFirst) - slices.Index(worstFirst, s.State)
		for i := int(stripCells * p.position(s.From)); i < stripCells && float64(i) < stripCells*p.position(s.To); i++ {
			ranks[i] = max(ranks[i], rank)
		}
	}
	paths := map[int]string{}
	for start, end := 0, 0; start < stripCells; start = end {
		for end < stripCells && ranks[end] == ranks[start] {
			end++
		}
		if ranks[start] > 0 {
			paths[ranks[start]] += fmt.Sprintf("M%d 0H%dV1H%[1]d", start, end)
		}
	}
	fmt.Fprintf(b, `<svg class=strip viewBox="0 0 %d 1" preserveAspectRatio=none aria-hidden=true>`, stripCells)
	for _, rank := range slices.Sorted(maps.Keys(paths)) {
		fmt.Fprintf(b, `<path class="%s" d="%s"/>`, worstFirst[len(worstFirst)-rank], paths[rank])
	}
	from, to := p.ends()
	fmt.Fprintf(b, "</svg><small class=ends><span>%s</span><span>%s</span></small>", from, strings.TrimPrefix(to, "the end of "))
}
