package report

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/attest/inventory"
)

// Report is a finished report. Close it, since its rows may be in a temporary file.
type Report struct {
	Summary

	format Format
	rows   spool

	list    *inventory.List
	matcher *inventory.Matcher

	mu     sync.Mutex // guards Summary and what follows while it is built
	visit  func(*Device)
	listed []machine // by row of the list
	shared sharedSerials
}

// Input gives a report its devices.
type Input interface {
	// Next returns a device's history, and io.EOF after the last.
	Next() (*History, error)
	// Check vets a history before it is used. It is called concurrently.
	Check(*History) error
}

// batchSize is how many attestations a worker takes at a time.
const batchSize = 256

// Build judges every device, on all cores, and renders the rows in the given format.
func Build(ctx context.Context, catalog *Catalog, input Input, options Options, format Format) (*Report, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	r := &Report{Summary: newSummary(catalog, options), format: format, list: options.Inventory}
	if r.list != nil {
		r.matcher, r.listed = inventory.NewMatcher(r.list), make([]machine, len(r.list.Machines))
	}
	r.visit = options.Visit
	r.shared.enrolments = map[string][]inventory.Enrolment{}
	defer func() { _ = r.shared.histories.close() }()
	assessor := NewAssessor(catalog, options)
	group, ctx := errgroup.WithContext(ctx)
	batches := make(chan []*History, runtime.GOMAXPROCS(0))
	group.Go(func() error { return feed(ctx, input, batches) })
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() error { return r.work(assessor, input, batches) })
	}
	err := group.Wait()
	if err == nil {
		err = r.addHeldBack(assessor)
	}
	if err == nil && r.list != nil {
		err = r.addListed(r.list)
	}
	if err != nil {
		_ = r.Close()
		return nil, err
	}
	r.Fleet.Clients.Trim()
	r.Fleet.NoRecords = r.Fleet.lacksRecords()
	r.Controls = r.supports()
	return r, nil
}

func feed(ctx context.Context, input Input, batches chan<- []*History) error {
	defer close(batches)
	for done := false; !done; {
		var batch []*History
		for size := 0; size < batchSize; {
			h, err := input.Next()
			if done = err == io.EOF; done { //nolint:errorlint // a wrapped EOF is a stream that was cut short
				break
			} else if err != nil {
				return err
			}
			batch, size = append(batch, h), size+1+len(h.Attestations)
		}
		select {
		case batches <- batch:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (r *Report) work(assessor *Assessor, input Input, batches <-chan []*History) error {
	var scratch bytes.Buffer
	for batch := range batches {
		for _, h := range batch {
			if err := input.Check(h); err != nil {
				return err
			}
			s, err := assessor.assess(h)
			if err != nil {
				return err
			}
			if serial := inventory.SerialKey(s.receipt.Serial); serial != "" && assessor.options.SharedSerials[serial] {
				err = r.holdBack(serial, h, s)
			} else {
				err = r.addDevice(&scratch, s, nil)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// addDevice counts a device, and gives it a row if it was enrolled in the period.
func (r *Report) addDevice(scratch *bytes.Buffer, s *assessment, sameSerial *machine) error {
	inPeriod := s.enrolledInPeriod(s.row)
	if r.count(s.row, s.receipt.Name, inPeriod, sameSerial); !inPeriod {
		return nil
	}
	return r.render(scratch, s.row)
}

// The first byte of a row's sort key.
const (
	attentionKey = '0'
	remarksKey   = '1'
	inOrderKey   = '2'
)

func (r *Report) render(scratch *bytes.Buffer, d *Device) error {
	section := d.section()
	if section == attentionKey {
		r.mu.Lock()
		r.Fleet.NeedAttention++
		r.mu.Unlock()
	}
	scratch.Reset()
	if err := r.format.row(scratch, d, r.Period); err != nil || scratch.Len() == 0 {
		return err
	}
	return r.rows.add(string(section)+strings.ToLower(strings.ReplaceAll(d.Name, "\x00", "")), scratch.Bytes())
}

// Write prints the report. Devices that need attention come first, then those with remarks, and each part is in order of name.
func (r *Report) Write(w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	if err := r.format.write(buffered, &r.Summary, &r.rows); err != nil {
		return err
	}
	return buffered.Flush()
}

// Close frees the report's temporary file.
func (r *Report) Close() error { return r.rows.close() }
