package records

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"sync"
)

// These bound the runs that an inbox holds in memory. The share leaves room for those on their way.
const (
	heldShare = 4
	heldRuns  = 1024
)

// An Inbox collects the runs that [Ship] wrote for one reducer, and merges them. Runs may arrive
// side by side.
type Inbox struct {
	mu sync.Mutex
	pile
	held      [][]byte
	heldBytes int
}

// NewInbox returns an empty inbox.
func NewInbox(config Config) *Inbox { return &Inbox{pile: pile{Config: config, partitions: 1}} }

// Receive adds the run that fetch writes, unless that fails. fetch calls open once, with the size.
func (in *Inbox) Receive(fetch func(open func(size int64) (io.Writer, error)) error) error {
	var small *bytes.Buffer
	var large spillFile
	err := fetch(func(size int64) (_ io.Writer, err error) {
		if size <= int64(in.MemoryBytes/heldShare/2) {
			small = bytes.NewBuffer(make([]byte, 0, size))
			return small, nil
		}
		large, err = in.create()
		return large, err
	})
	if large.file != nil {
		defer large.file.Close()
		if err == nil {
			return in.keep(large.file)
		}
		_ = os.Remove(large.file.Name()) // Otherwise it goes with the folder.
	}
	if err != nil || small.Len() == 0 {
		return err
	}
	return in.hold(small.Bytes())
}

func (in *Inbox) keep(file *os.File) error {
	size, err := file.Seek(-trailerBytes, io.SeekEnd)
	if err != nil {
		return err
	}
	var largest uint32
	if err := binary.Read(file, binary.BigEndian, &largest); err != nil {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.spills = append(in.spills, spill{path: file.Name(), offsets: []int64{0, size}, largest: int(largest)})
	return file.Close()
}

func (in *Inbox) hold(run []byte) error {
	if len(run) < trailerBytes {
		return errBroken
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.held, in.heldBytes = append(in.held, run[:len(run)-trailerBytes]), in.heldBytes+len(run)
	switch all := read(nil, 0, in.held); {
	case in.heldBytes >= in.MemoryBytes/heldShare || len(in.held) == heldRuns:
		in.held, in.heldBytes = nil, 0
		return in.spill(func(int) Stream { return all })
	case in.Fold != nil && in.heldBytes > 2*len(in.held[0]):
		return in.shrink(all)
	default:
		return nil
	}
}

// shrink folds the held runs into one whenever they have doubled. So memory follows the number of
// keys and not that of maps, at the price of reading each record about twice.
func (in *Inbox) shrink(all Stream) error {
	folded := bytes.NewBuffer(make([]byte, 0, len(in.held[0])*5/4))
	w := bufio.NewWriter(folded)
	if _, _, err := encode(w, in.folded(all)); err != nil {
		return err
	}
	err := w.Flush()
	in.held, in.heldBytes = [][]byte{folded.Bytes()}, folded.Len()
	return err
}

// Merge follows the last run, and emits the records of all in order.
func (in *Inbox) Merge(emit Emit) error {
	if err := in.narrow(); err != nil {
		return err
	}
	return in.folded(read(in.spills, 0, in.held))(emit)
}
