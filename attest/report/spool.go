package report

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
)

// runSize is how many bytes of rows are sorted in memory.
const runSize = 4 << 20

// spool sorts rendered rows in a temporary file, since a report's summary must come before them.
type spool struct {
	mu       sync.Mutex
	rows     [][]byte // each a sort key, a zero byte, and the row
	size     int
	file     *os.File
	unlinked bool
	runEnds  []int64
}

func (s *spool) add(key string, row []byte) error {
	entry := slices.Concat([]byte(key), []byte{0}, row)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rows = append(s.rows, entry)
	if s.size += len(entry); s.size < runSize {
		return nil
	}
	return s.flush()
}

func (s *spool) flush() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "policyd-report-"); err != nil {
			return err
		}
		s.unlinked = os.Remove(s.file.Name()) == nil // where the system allows it, not even a kill leaves the file behind
	}
	slices.SortFunc(s.rows, bytes.Compare)
	w := bufio.NewWriterSize(s.file, 256<<10)
	for _, row := range s.rows {
		_, _ = w.Write(binary.BigEndian.AppendUint32(w.AvailableBuffer(), uint32(len(row)))) // Flush reports errors
		_, _ = w.Write(row)
	}
	if err := w.Flush(); err != nil {
		return err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	s.rows, s.size, s.runEnds = nil, 0, append(s.runEnds, end)
	return err
}

// run is a sorted part of the file, being read.
type run struct {
	r    *bufio.Reader
	head []byte // nil at its end
}

func (r *run) advance() error {
	var length [4]byte
	if _, err := io.ReadFull(r.r, length[:]); errors.Is(err, io.EOF) {
		r.head = nil
		return nil
	} else if err != nil {
		return err
	}
	n := int(binary.BigEndian.Uint32(length[:]))
	r.head = slices.Grow(r.head[:0], n)[:n]
	_, err := io.ReadFull(r.r, r.head)
	return err
}

// each visits the rows in order of their keys.
func (s *spool) each(visit func(key, row []byte)) error {
	emit := func(entry []byte) {
		key, row, _ := bytes.Cut(entry, []byte{0})
		visit(key, row)
	}
	if s.file == nil {
		slices.SortFunc(s.rows, bytes.Compare)
		for _, entry := range s.rows {
			emit(entry)
		}
		return nil
	}
	if err := s.flush(); err != nil {
		return err
	}
	var runs []*run // in order of their heads
	advance := func(r *run) error {
		err := r.advance()
		if r.head != nil {
			i, _ := slices.BinarySearchFunc(runs, r, func(a, b *run) int { return bytes.Compare(a.head, b.head) })
			runs = slices.Insert(runs, i, r)
		}
		return err
	}
	start := int64(0)
	for _, end := range s.runEnds {
		if err := advance(&run{r: bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), 16<<10)}); err != nil {
			return err
		}
		start = end
	}
	for len(runs) > 0 {
		next := runs[0]
		runs = slices.Delete(runs, 0, 1)
		emit(next.head)
		if err := advance(next); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) close() error {
	if s.file == nil {
		return nil
	}
	if s.unlinked {
		return s.file.Close()
	}
	return errors.Join(s.file.Close(), os.Remove(s.file.Name()))
}
