// Package backup is the file that a cluster can be restored from. It is not API, but every later
// release must read what this one writes.
//
// A backup holds no key. It is a line that names its format, some sections, and a checksum:
//
//	plyard-backup 1
//	header SIZE      and that many bytes of JSON
//	state SIZE       and a snapshot of the replicated state
//	DIGEST SIZE      and a log or an archive of outputs; any number of these
//	sha256 HEX       of all the bytes before this line
package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
)

const (
	format     = 1
	formatLine = "plyard-backup %d\n"
	sumLine    = "sha256 %x\n"

	headerSection = "header"
	stateSection  = "state"
)

// A Header says where a backup comes from.
type Header struct {
	Taken time.Time `json:"taken"`
	// Authority is the fingerprint of the cluster's CA.
	Authority string `json:"authority"`
}

// A Writer writes a backup in one pass, so it can write to a stream.
type Writer struct {
	out io.Writer
	sum hash.Hash
}

// Begin writes all but the files.
func Begin(out io.Writer, header Header, state *fsm.State) (*Writer, error) {
	w := &Writer{sum: sha256.New()}
	w.out = io.MultiWriter(out, w.sum)
	text, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	// Encoding the state twice is cheaper than holding it in a leader's memory twice.
	var size counter
	if err := state.WriteSnapshot(&size); err != nil {
		return nil, err
	}
	start := bytes.NewBuffer(fmt.Appendf(nil, formatLine+"%s %d\n%s%s %d\n", format, headerSection, len(text), text, stateSection, size))
	if _, err := start.WriteTo(w.out); err != nil {
		return nil, err
	}
	return w, state.WriteSnapshot(w.out)
}

// Add writes one file.
func (w *Writer) Add(digest ids.Digest, size int64, content io.Reader) error {
	if _, err := fmt.Fprintf(w.out, "%s %d\n", digest, size); err != nil {
		return err
	}
	_, err := io.CopyN(w.out, content, size)
	return err
}

// Finish writes the checksum, without which the backup is refused.
func (w *Writer) Finish() error {
	_, err := fmt.Fprintf(w.out, sumLine, w.sum.Sum(nil))
	return err
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
