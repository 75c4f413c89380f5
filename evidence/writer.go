package evidence

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/sync/trust"
)

// Header says what the evidence covers.
type Header struct {
	// Format is 1 only for a reader that knows no other.
	Format int `json:"-"`

	AsOf time.Time `json:"asOf"` // by the server's clock
	// Period is what the evidence was gathered for. It also answers for any time from Since to the period's end.
	Period     report.Period     `json:"period"`
	Since      time.Time         `json:"since,omitzero"`
	Thresholds attest.Thresholds `json:"thresholds"`
	Devices    int               `json:"devices"` // about how many follow, for showing progress
}

// Writer streams evidence. Call its methods in the order they are declared. After an error they all fail.
type Writer struct {
	w       *bufio.Writer
	format  int
	written map[objectRecord]bool
}

type objectRecord struct {
	kind   kind
	digest bundle.Digest
}

// NewWriter starts with the header and every trust root, oldest first.
func NewWriter(w io.Writer, header Header, roots [][]byte) (*Writer, error) {
	body, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	writer := &Writer{bufio.NewWriterSize(w, bufferSize), cmp.Or(header.Format, Format), map[objectRecord]bool{}}
	err = writer.write(record{kind: headerKind, name: strconv.Itoa(writer.format), body: body})
	for i, root := range roots {
		err = writer.write(record{kind: rootKind, name: strconv.Itoa(i + 1), body: root})
	}
	return writer, err
}

const bufferSize = 256 << 10

func (w *Writer) write(r record) error {
	_, _ = w.w.Write(r.appendLine(w.w.AvailableBuffer())) // the last write reports the first error
	_, _ = w.w.Write(r.body)
	return w.w.WriteByte('\n')
}

// targetsName holds a release's version, and that of the root it was published under.
const targetsName = "%d@%d"

// Release adds a release.
func (w *Writer) Release(version int64, published time.Time, signed trust.Signed) error {
	_ = w.write(record{kind: targetsKind, name: fmt.Sprintf(targetsName, version, signed.Root), body: signed.Targets})
	return w.write(record{kind: manifestKind, name: strconv.FormatInt(version, 10), time: published, body: signed.Manifest})
}

// Bundle adds a bundle, after those of its objects that are new, which it gets compressed.
// An archive needs all that its releases name, and a stream for a report none.
func (w *Writer) Bundle(b *bundle.Bundle, get func(bundle.Digest) ([]byte, error)) error {
	if err := w.objects(indexKind, b.IndexObjects(), get); err != nil {
		return err
	}
	if err := w.objects(fileKind, b.FileObjects(), get); err != nil {
		return err
	}
	return w.write(record{kind: bundleKind, name: string(b.Digest), body: b.Raw})
}

func (w *Writer) objects(k kind, objects []bundle.Object, get func(bundle.Digest) ([]byte, error)) error {
	for _, o := range objects {
		if w.written[objectRecord{k, o.SHA256}] {
			continue
		}
		compressed, err := get(o.SHA256)
		if err != nil {
			return err
		}
		if err := w.write(record{kind: k, name: string(o.SHA256), body: compressed}); err != nil {
			return err
		}
		w.written[objectRecord{k, o.SHA256}] = true
	}
	return nil
}

// SharedSerials names the serial numbers that several devices joined with, as inventory.SerialKey spells them.
// It tells a reader which devices to compare. Whether one replaced another is for the reader to work out.
func (w *Writer) SharedSerials(keys []string) error {
	if len(keys) == 0 || w.format == 1 {
		return nil
	}
	return w.write(record{kind: serialsKind, name: "-", body: []byte(strings.Join(keys, "\n"))})
}

// Inventory adds a stored device list. Lists come oldest first.
func (w *Writer) Inventory(date time.Time, stored []byte) error {
	return w.write(record{kind: inventoryKind, name: date.UTC().Format(time.DateOnly), time: date, body: stored})
}

// Device adds a device. Devices come in order of their ids.
func (w *Writer) Device(h *report.History) error {
	err := w.write(record{receiptKind, string(h.ID), h.Retired, h.Receipt.Signatures[0].Sig, h.Receipt.Payload})
	if !h.Omitted.IsZero() && w.format > 1 {
		err = w.write(record{kind: omittedKind, name: string(h.ID), time: h.Omitted})
	}
	for _, a := range h.Attestations {
		err = w.write(record{attestationKind, string(h.ID), a.Received, a.Envelope.Signatures[0].Sig, a.Envelope.Payload})
	}
	return err
}

// End marks the stream as whole.
func (w *Writer) End() error {
	_ = w.write(record{kind: endKind, name: "-"})
	return w.w.Flush()
}
