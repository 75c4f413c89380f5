package store

import (
	"context"
	"errors"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/wire"
)

// maxHeldRuns bounds the runs that a device is told of after a restore. It sends older ones again in vain.
const maxHeldRuns = 1000

// Upload is one request of a device.
type Upload struct {
	wire.Events
	Device      bundle.DeviceID
	Name, Group string // of the device
	Received    time.Time
	Retention   time.Duration // a record that is older when it is sent is not kept
}

// eventRow is an event, ready for its table.
type eventRow struct {
	api.Event
	happened int64 // in Unix milliseconds: where searches and summaries place it
	terms    string
	data     []byte
	erased   bool
}

func (u *Upload) row(record event.Record) eventRow {
	record.Device = string(u.Device)
	e := api.Event{Received: u.Received, DeviceName: u.Name, Group: u.Group, Record: record}
	happened := record.Time
	if u.Received.Sub(happened) > u.Retention { // the device's clock is so far behind that no search would reach it
		happened = u.Received.Add(-max(u.Sent.Sub(happened), 0))
	}
	return eventRow{Event: e, happened: happened.UnixMilli(), terms: termsOf(&e), data: []byte(plainjson.Line(e))}
}

// AddEvents durably stores the records of an upload that are new, and a loss for each gap in their numbers.
func (s *Store) AddEvents(ctx context.Context, upload Upload) (reply wire.EventsStored, err error) {
	rows := make([]eventRow, len(upload.Records))
	for i, record := range upload.Records {
		rows[i] = upload.row(record)
	}
	if err := s.markErased(ctx, rows); err != nil {
		return reply, err
	}
	var resend bool
	_, err = s.enqueue(ctx, &s.uploads, &edit{device: upload.Device, size: len(rows), apply: func(b *batch) (_ int64, err error) {
		resend, err = b.addEvents(&upload, rows)
		return 0, err
	}})
	if err != nil || !resend {
		return reply, err
	}
	reply = wire.EventsStored{Resend: true, Held: map[string]int64{}}
	return reply, each(ctx, s, func(row scanner) error {
		var run string
		var number int64
		err := row.Scan(&run, &number)
		reply.Held[run] = number
		return err
	}, `SELECT run, number FROM event_runs WHERE device = $1 ORDER BY received DESC LIMIT $2`, upload.Device, maxHeldRuns)
}

func (b *batch) addEvents(upload *Upload, rows []eventRow) (resend bool, err error) {
	var newest, revision int64
	if err := b.scan(`UPDATE event_head SET revision = revision + 1 RETURNING newest, revision`, nil, &newest, &revision); err != nil {
		return false, err
	}
	runs, err := b.runsOf(upload)
	if err != nil {
		return false, err
	}
	if after := upload.After; after.Run != "" && runs[after.Run].number < after.Number {
		return true, nil
	}
	rows = upload.fresh(rows, runs)
	for name, run := range runs {
		_, err := b.change(`INSERT INTO event_runs (device, run, number, happened, received) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (device, run) DO UPDATE SET number = excluded.number, happened = excluded.happened, received = excluded.received`,
			upload.Device, name, run.number, run.happened, millis(upload.Received))
		if err != nil {
			return false, err
		}
	}
	if err := b.updateSource(upload, rows, revision); err != nil || len(rows) == 0 {
		return false, err
	}
	if rows, err = b.applyResults(rows); err != nil {
		return false, err
	}
	if err := b.countMatches(rows, 1); err != nil {
		return false, err
	}
	if err := b.noteUses(rows); err != nil {
		return false, err
	}
	return false, b.appendEvents(rows, newest)
}

// runProgress is the highest number, and the latest time, among the stored records of a run.
type runProgress struct{ number, happened int64 }

// runsOf returns the progress of each run that an upload names.
func (b *batch) runsOf(upload *Upload) (map[string]runProgress, error) {
	runs := map[string]runProgress{}
	if upload.After.Run != "" {
		runs[upload.After.Run] = runProgress{}
	}
	for i := range upload.Records {
		runs[upload.Records[i].Upload.Run] = runProgress{}
	}
	for name, run := range runs {
		err := b.scan(`SELECT number, happened FROM event_runs WHERE device = $1 AND run = $2`, []any{upload.Device, name}, &run.number, &run.happened)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, err
		}
		runs[name] = run
	}
	return runs, nil
}

// fresh returns the rows to store, and advances their runs.
// A used number with a later time is no repeat: it comes from a virtual machine that was put back to a snapshot.
func (u *Upload) fresh(rows []eventRow, runs map[string]runProgress) (kept []eventRow) {
	for _, row := range rows {
		serial, happened := row.Upload, row.Time.UnixMilli()
		run := runs[serial.Run]
		if serial.Number <= run.number && happened <= run.happened {
			continue
		}
		runs[serial.Run] = runProgress{max(run.number, serial.Number), max(run.happened, happened)}
		if u.Sent.Sub(row.Time) > u.Retention {
			continue
		}
		if missing := serial.Number - run.number - 1; missing > 0 {
			loss := event.Record{Time: row.Time, OS: row.OS, DroppedBefore: missing, Event: event.Event{
				Format: event.Format, Kind: event.Loss, ID: event.NewID(), Cause: "they never reached the server",
			}}
			if run.number > 0 {
				loss.Since = time.UnixMilli(run.happened).UTC()
			}
			kept = append(kept, u.row(loss))
		}
		if !row.erased {
			kept = append(kept, row)
		}
	}
	return kept
}

// applyResults gives calls the outcomes that results report. It keeps a result only if its call was stored earlier,
// for those who read events in order.
func (b *batch) applyResults(rows []eventRow) (kept []eventRow, err error) {
	calls := map[string]int{}
	for _, row := range rows {
		if i, here := calls[row.ResultOf]; here {
			kept[i].Outcome = row.Outcome
			continue
		}
		if row.ResultOf != "" {
			_, err := b.change(`UPDATE events SET outcome = $1 WHERE device = $2 AND id = $3 AND outcome = 'unknown'`, plainName(string(row.Outcome)), row.Device, plainName(row.ResultOf))
			if err != nil {
				return nil, err
			}
		} else if row.Outcome == event.Unknown && row.ID != "" {
			calls[row.ID] = len(kept)
		}
		kept = append(kept, row)
	}
	return kept, nil
}

func (b *batch) appendEvents(rows []eventRow, newest int64) error {
	const columns = 9
	open, values := openSegment(newest), make([]any, 0, columns*len(rows))
	for i := range rows {
		row := &rows[i]
		newest++
		values = append(values, newest, row.Received.UnixMilli(), row.happened, row.Device,
			plainName(row.ID), plainName(string(row.Outcome)), len(row.Matches) > 0, row.terms, row.data)
	}
	if err := b.insert(`INSERT INTO events (seq, received, happened, device, id, outcome, matched, terms, data)`, columns, values); err != nil {
		return err
	}
	for ; open < openSegment(newest); open++ {
		if err := b.indexSegment(open); err != nil {
			return err
		}
	}
	_, err := b.change(`UPDATE event_head SET newest = $1`, newest)
	return err
}
