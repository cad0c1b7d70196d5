package render

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

// LineBytes is how much of an unfinished line a Lines holds back.
const LineBytes = 1 << 20

// A Stream is one output that several writers share, such as the tasks of a job and the command's
// own notices. Whenever the writer changes, the new one begins on a new line.
type Stream struct {
	mu       sync.Mutex
	w        io.Writer
	terminal bool
	open     *Lines // whose line is unfinished on w, if anyone's
	raw      Lines  // stands for Raw's writer in open
}

// NewStream returns a stream that writes to w.
func NewStream(w io.Writer) *Stream { return &Stream{w: w, terminal: IsTerminal(w)} }

// IsTerminal reports whether the stream goes to a terminal.
func (s *Stream) IsTerminal() bool { return s.terminal }

// Raw passes bytes on at once and unchanged.
func (s *Stream) Raw(data []byte) error { return s.write(&s.raw, data) }

// Line writes one whole line, escaped.
func (s *Stream) Line(text string) error { return s.write(&Lines{}, []byte(Escape(text)+"\n")) }

// EndLine finishes the last line, if it has no line feed.
func (s *Stream) EndLine() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		return nil
	}
	s.open = nil
	_, err := io.WriteString(s.w, "\n")
	return err
}

func (s *Stream) write(from *Lines, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var out []byte
	if s.open != nil && s.open != from {
		out, s.open = append(out, '\n'), nil
	}
	for line := range bytes.Lines(data) {
		if s.open == nil {
			out = append(out, from.prefix...)
		}
		if s.terminal && from != &s.raw {
			line = escapeLine(line)
		}
		out, s.open = append(out, line...), nil
	}
	if data[len(data)-1] != '\n' {
		s.open = from
	}
	_, err := s.w.Write(out)
	return err
}

// escapeLine keeps one writer from painting over the others' lines. Tabs and the line's end stay.
func escapeLine(line []byte) []byte {
	text := strings.TrimRight(string(line), "\r\n")
	cells := strings.Split(text, "\t")
	for i, cell := range cells {
		cells[i] = Escape(cell)
	}
	return append([]byte(strings.Join(cells, "\t")), bytes.TrimLeft(line[len(text):], "\r")...)
}

// Lines returns a new writer of whole lines, each of which begins with prefix. On a terminal they are escaped.
func (s *Stream) Lines(prefix string) *Lines { return &Lines{stream: s, prefix: Escape(prefix)} }

// Lines passes one writer's bytes to a Stream line by line. A line longer than LineBytes is passed
// on in pieces, and is broken only if another writer comes between them.
type Lines struct {
	stream *Stream
	prefix string
	held   []byte
}

func (l *Lines) Write(data []byte) (int, error) {
	whole := bytes.LastIndexByte(data, '\n') + 1
	if whole > 0 {
		l.held = append(l.held, data[:whole]...)
		if err := l.Flush(); err != nil {
			return 0, err
		}
	}
	if l.held = append(l.held, data[whole:]...); len(l.held) > LineBytes {
		return len(data), l.Flush()
	}
	return len(data), nil
}

// Flush passes on what is held of an unfinished line.
func (l *Lines) Flush() error {
	err := l.stream.write(l, l.held)
	l.held = nil
	return err
}
