package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/plyardv1"
)

var bothLogs = []plyardv1.LogStream{plyardv1.LogStream_LOG_STREAM_STDOUT, plyardv1.LogStream_LOG_STREAM_STDERR}

func logName(stream plyardv1.LogStream) string {
	return strings.ToLower(wording.Name(stream))
}

// A layout says how containers' logs share an output.
type layout int

const (
	layoutLines    layout = iota // whole lines, with a prefix on a terminal
	layoutPrefixed               // whole lines, always with a prefix
	layoutHeaded                 // one log after another, with a heading on a terminal
	layoutRaw                    // bytes as they come, for a single task
)

// A logPrinter puts containers' logs on a console.
type logPrinter struct {
	console
	layout layout
	routes map[plyardv1.LogStream]*render.Stream // a log without one is left out
	lost   int                                   // how many logs could not be read to their end

	writers map[logID]logWriter
	told    map[string]bool // losses, by container and reason
}

type logID struct {
	container string
	stream    plyardv1.LogStream
}

type logWriter interface {
	io.Writer
	Flush() error
}

type rawWriter struct{ to *render.Stream }

func (w rawWriter) Write(data []byte) (int, error) { return len(data), w.to.Raw(data) }
func (w rawWriter) Flush() error                   { return nil }

// A printError is a failure of the command's own output, not of the cluster.
type printError struct{ error }

func (e printError) Unwrap() error { return e.error }

func newLogPrinter(c console) *logPrinter {
	return &logPrinter{
		console: c,
		routes:  map[plyardv1.LogStream]*render.Stream{bothLogs[0]: c.stdout, bothLogs[1]: c.stderr},
		writers: map[logID]logWriter{},
		told:    map[string]bool{},
	}
}

// print takes the next chunk of any log.
func (p *logPrinter) print(chunk client.LogChunk) error {
	if p.routes[chunk.Stream] == nil {
		return nil
	}
	id := logID{chunk.Container.GetId(), chunk.Stream}
	w := p.writers[id]
	if w == nil && len(chunk.Data) > 0 {
		w = p.open(chunk.Container, chunk.Stream)
		p.writers[id] = w
	}
	p.mentionDropped(chunk.Container, chunk.Stream, chunk.Dropped)

	var err error
	switch {
	case w == nil:
	case chunk.End:
		delete(p.writers, id)
		err = w.Flush()
	default:
		_, err = w.Write(chunk.Data)
	}
	if err != nil {
		return printError{err}
	}
	if chunk.Lost != "" {
		p.lost++
		loss := chunk.Container.GetId() + chunk.Lost
		if !p.told[loss] { // Both logs of a container mostly go for one reason.
			p.noticef("some output of %s cannot be read: %s", whose(chunk.Container), chunk.Lost)
		}
		p.told[loss] = true
	}
	return nil
}

// open begins one log.
func (p *logPrinter) open(c *plyardv1.Container, stream plyardv1.LogStream) logWriter {
	to := p.routes[stream]
	switch {
	case p.layout == layoutRaw:
		return rawWriter{to}
	case p.layout == layoutPrefixed, p.layout == layoutLines && to.IsTerminal():
		label := cmp.Or(c.GetTask(), c.GetId())
		if c.GetMaster() {
			label = wording.Master
		}
		return to.Lines("[" + label + "] ")
	case p.layout == layoutHeaded && to.IsTerminal():
		// If the terminal is gone, the log's first line finds that out too.
		_ = to.Line(fmt.Sprintf("==> %s of %s on %s (%s) <==", logName(stream), whose(c), c.GetNode(), c.GetId()))
	}
	return to.Lines("")
}

func (p *logPrinter) mentionDropped(c *plyardv1.Container, stream plyardv1.LogStream, bytes int64) {
	if bytes > 0 {
		p.noticef("the log size cap dropped %d bytes of the %s of %s", bytes, logName(stream), whose(c))
	}
}

// whose names a container by what it runs.
func whose(c *plyardv1.Container) string {
	switch {
	case c.GetMaster():
		return "the master"
	case c.GetTask() != "":
		return "task " + c.GetTask()
	default:
		return c.GetId()
	}
}
