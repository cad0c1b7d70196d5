package input

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/flate"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/plyard/plyard/rpc/storage"
)

const byteOrderMark = "\uFEFF"

// Open returns the split's text: whole lines, unpacked, without the file's byte-order mark. consumed
// is told of the bytes of the split's own range as they are read, and may stop the reading.
//
// A read fills its buffer unless the text ends or fails, and an error is returned for good.
func (s Split) Open(ctx context.Context, store *storage.Client, consumed func(bytes int) error) (io.ReadCloser, error) {
	if s.File.Size == 0 {
		return io.NopCloser(bytes.NewReader(nil)), nil
	}
	// The byte before the split says whether a line begins with it.
	from := max(s.Offset-1, 0)
	body, err := store.Open(ctx, storage.Info{Path: string(s.File.Path), Size: s.File.Size, Version: s.File.Version}, from, storage.ToEnd)
	if err != nil {
		return nil, err
	}
	var source io.Reader = &lines{source: body, left: s.Offset + s.Length - from, length: s.Length, begun: s.Offset == 0, consumed: consumed}
	if s.File.compressed() {
		if source, err = newMembers(source); err != nil {
			return nil, errors.Join(explain(err), body.Close())
		}
	}
	t := &text{source: source, Closer: body}
	if s.Offset == 0 {
		t.dropMark()
	}
	return t, nil
}

// members unpacks a gzip file's members in a row. As gzip does, it allows the zeros with which tapes
// and other writers of whole blocks pad a file.
type members struct {
	packed *bufio.Reader
	member gzip.Reader
}

func newMembers(packed io.Reader) (*members, error) {
	m := &members{packed: bufio.NewReaderSize(packed, 64<<10)}
	return m, m.next()
}

func (m *members) next() error {
	defer m.member.Multistream(false)
	return m.member.Reset(m.packed)
}

// Read may return no bytes and no error.
func (m *members) Read(p []byte) (int, error) {
	n, err := m.member.Read(p)
	if err != io.EOF { //nolint:errorlint // Only the bare one ends a member.
		return n, err
	}
	for {
		if b, err := m.packed.ReadByte(); err != nil {
			return n, err
		} else if b != 0 {
			return n, cmp.Or(m.packed.UnreadByte(), m.next())
		}
	}
}

// lines passes on whole lines, up to the one that holds the last of the next left bytes.
type lines struct {
	source   io.Reader
	left     int64
	length   int64 // what consumed has yet to be told of
	begun    bool  // the line that belongs to the split before is behind
	over     bool
	consumed func(int) error
}

// Read may return no bytes and no error.
func (l *lines) Read(p []byte) (int, error) {
	if l.over {
		return 0, io.EOF
	}
	if l.left > 0 {
		p = p[:min(int64(len(p)), l.left)]
	}
	n, err := l.source.Read(p)
	if p = p[:n]; l.left == 0 {
		if end := bytes.IndexByte(p, '\n'); end >= 0 {
			l.over = true
			return end + 1, nil
		}
		return n, cmp.Or(err, l.consumed(0))
	}
	l.left -= int64(n)
	if !l.begun {
		var rest []byte
		_, rest, l.begun = bytes.Cut(p, []byte("\n"))
		p = p[:copy(p, rest)]
	}
	l.over = l.left == 0 && (len(p) == 0 || p[len(p)-1] == '\n')
	told := l.length - min(l.length, l.left)
	l.length -= told
	return len(p), cmp.Or(err, l.consumed(int(told)))
}

type text struct {
	io.Closer
	source io.Reader
	ahead  []byte
	err    error
}

func (t *text) dropMark() {
	first := make([]byte, len(byteOrderMark))
	if n, _ := t.Read(first); string(first[:n]) != byteOrderMark { // The next read returns any error.
		t.ahead = first[:n]
	}
}

func (t *text) Read(p []byte) (int, error) {
	n := copy(p, t.ahead)
	t.ahead = t.ahead[n:]
	for n < len(p) && t.err == nil {
		var more int
		more, t.err = t.source.Read(p[n:])
		n += more
	}
	if n > 0 {
		return n, nil
	}
	return 0, explain(t.err)
}

func explain(err error) error {
	if _, corrupt := errors.AsType[flate.CorruptInputError](err); corrupt || errors.Is(err, gzip.ErrHeader) || errors.Is(err, gzip.ErrChecksum) || err == io.ErrUnexpectedEOF { //nolint:errorlint // Storage's own is wrapped.
		return fmt.Errorf("its name ends in .gz, but it is not a whole gzip file: %w", err)
	}
	return err
}
