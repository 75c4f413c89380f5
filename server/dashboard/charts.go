package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/report"
	"example.com/policyd/server/store"
)

// chart is coloured boxes over time, in a square of 100 by 100 that the page stretches.
type chart struct {
	From, To time.Time
	Boxes    []box
}

type box struct {
	X, Y, Width, Height float64
	State               attest.State
	Title               string
}

func (c chart) x(t time.Time) float64 {
	return 100 * float64(t.Sub(c.From)) / float64(max(c.To.Sub(c.From), 1))
}

// share is one state's part of a whole, in percent.
type share struct {
	State       attest.State
	Count       int
	Start, Size float64
}

// shares divides the devices by state, the best first.
func shares(states map[attest.State]int) (all []share) {
	total, start := 0, 0.0
	for _, count := range states {
		total += count
	}
	for _, state := range slices.Backward(attest.States()) {
		size := 100 * float64(states[state]) / float64(max(total, 1))
		all = append(all, share{state, states[state], start, size})
		start += size
	}
	return all
}

// trendChart stacks each sample's states in a column that lasts until the next. The last gets a column of its own.
func trendChart(samples []store.Sample) chart {
	c := chart{From: samples[0].Taken, To: samples[len(samples)-1].Taken}
	lastWidth := 100 / float64(len(samples))
	left := func(i int) float64 {
		if i == len(samples) {
			return 100
		}
		return c.x(samples[i].Taken) * (100 - lastWidth) / 100
	}
	for i, sample := range samples {
		for _, part := range shares(sample.States) {
			if part.Count > 0 {
				title := fmt.Sprintf("%s: %s %s", moment(sample.Taken), count(part.Count), part.State)
				c.Boxes = append(c.Boxes, box{left(i), 100 - part.Start - part.Size, left(i+1) - left(i), part.Size, part.State, title})
			}
		}
	}
	return c
}

// timelineChart lays a device's stretches side by side. The briefest still shows.
func timelineChart(stretches []report.Stretch) (c chart) {
	if len(stretches) == 0 {
		return c
	}
	c.From, c.To = stretches[0].From, stretches[len(stretches)-1].To
	for _, stretch := range stretches {
		title := fmt.Sprintf("%s: %s %s", moment(stretch.From), stretch.State, stretch.Cause)
		c.Boxes = append(c.Boxes, box{c.x(stretch.From), 0, max(c.x(stretch.To)-c.x(stretch.From), 0.2), 100, stretch.State, title})
	}
	slices.SortStableFunc(c.Boxes, func(a, b box) int { return cmp.Compare(b.Width, a.Width) })
	return c
}
