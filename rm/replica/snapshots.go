package replica

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/plyard/plyard/chaos/crashpoint"
)

// A snapshot file is this line, a line of JSON (snapshotHeader), the machine's bytes, and a
// CRC-32C of all three.
const snapshotMagic = snapshotKind + " 1\n"

const (
	snapshotKind     = "plyard-snapshot"
	partialSnapshots = snapshotFile + ".partial-"
)

type snapshotHeader struct {
	Index        uint64   `json:"index"`
	Term         uint64   `json:"term"`
	Members      []Member `json:"members"`
	MembersIndex uint64   `json:"membersIndex"`
}

func (h snapshotHeader) forRaft(size int64) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: snapshotFile, Index: h.Index, Term: h.Term,
		Configuration: configurationOf(h.Members), ConfigurationIndex: h.MembersIndex, Size: size,
	}
}

// A snapshotStore is raft's SnapshotStore. It keeps one snapshot: once the log is compacted, an
// older one is no use.
type snapshotStore struct {
	folder  folder
	disk    *disk
	onSaved func(index uint64)

	replacing sync.Mutex
	newest    atomic.Pointer[raft.SnapshotMeta]
}

func openSnapshots(f folder, d *disk) (*snapshotStore, error) {
	s := &snapshotStore{folder: f, disk: d}
	partial, _ := fs.Glob(os.DirFS(f.dir), partialSnapshots+"*")
	for _, name := range partial {
		if err := os.Remove(f.path(name)); err != nil {
			return nil, err
		}
	}
	if !f.has(snapshotFile) {
		return s, nil
	}
	meta, state, err := s.Open(snapshotFile)
	if err != nil {
		return nil, err
	}
	s.newest.Store(meta)
	return s, state.Close()
}

func (s *snapshotStore) index() uint64 {
	if meta := s.newest.Load(); meta != nil {
		return meta.Index
	}
	return 0
}

func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if meta := s.newest.Load(); meta != nil {
		return []*raft.SnapshotMeta{meta}, nil
	}
	return nil, nil
}

// Open checks the whole file before it returns any of it.
func (s *snapshotStore) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	file, err := os.Open(s.folder.path(snapshotFile))
	if err != nil {
		return nil, nil, err
	}
	header, state, err := parseSnapshot(file)
	if err != nil {
		defer file.Close()
		magic, _ := bufio.NewReader(io.NewSectionReader(file, 0, 64)).ReadSlice('\n')
		return nil, nil, cmp.Or(checkFormat(file.Name(), snapshotKind, magic), damaged(file.Name(), "%w", err))
	}
	return header.forRaft(state.Size()), struct {
		io.Reader
		io.Closer
	}{bufio.NewReader(state), file}, nil
}

func parseSnapshot(file *os.File) (header snapshotHeader, state *io.SectionReader, err error) {
	info, err := file.Stat()
	if err != nil {
		return header, nil, err
	}
	end := info.Size() - crc32.Size
	lines := bufio.NewReader(io.NewSectionReader(file, 0, max(end, 0)))
	if magic, _ := lines.ReadSlice('\n'); string(magic) != snapshotMagic {
		return header, nil, errors.New("it is not a snapshot in a format that this release knows")
	}
	sum, stored := crc32.New(castagnoli), make([]byte, crc32.Size)
	if _, err := io.CopyN(sum, file, end); err != nil {
		return header, nil, err
	}
	if _, err := io.ReadFull(file, stored); err != nil {
		return header, nil, err
	}
	if !bytes.Equal(stored, sum.Sum(nil)) {
		return header, nil, errChecksum
	}
	line, err := lines.ReadBytes('\n')
	if err != nil {
		return header, nil, err
	}
	start := int64(len(snapshotMagic) + len(line))
	err = json.Unmarshal(line, &header)
	return header, io.NewSectionReader(file, start, end-start), err
}

func (s *snapshotStore) Create(_ raft.SnapshotVersion, index, term uint64, members raft.Configuration,
	membersIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	file, err := os.CreateTemp(s.folder.dir, partialSnapshots)
	if err != nil {
		return nil, err
	}
	sink := &snapshotSink{store: s, file: file, sum: crc32.New(castagnoli), header: snapshotHeader{index, term, membersOf(members), membersIndex}}
	sink.out = bufio.NewWriterSize(io.MultiWriter(file, sink.sum), 64<<10)
	_, _ = sink.out.WriteString(snapshotMagic) // a bufio.Writer keeps its error for the next call
	if err := json.NewEncoder(sink.out).Encode(sink.header); err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return sink, nil
}

// bytesPerSync keeps the log's own syncs from queueing behind a whole snapshot.
const bytesPerSync = 2 << 20

// A snapshotSink is a snapshot being written, by this replica's machine or from the leader's.
type snapshotSink struct {
	store  *snapshotStore
	header snapshotHeader
	file   *os.File
	out    *bufio.Writer
	sum    hash.Hash32
	size   int64
}

func (k *snapshotSink) ID() string { return snapshotFile }

func (k *snapshotSink) Write(p []byte) (int, error) {
	n, err := k.out.Write(p)
	before := k.size
	if k.size += int64(n); err == nil && k.size/bytesPerSync > before/bytesPerSync {
		err = k.file.Sync()
	}
	return n, err
}

func (k *snapshotSink) Cancel() error {
	k.file.Close()
	return os.Remove(k.file.Name())
}

func (k *snapshotSink) Close() error {
	err := k.store.disk.try(k.finish)
	if err == nil {
		crashpoint.Reach("rm.snapshot.written")
		err = k.publish()
	}
	if err != nil {
		_ = k.Cancel()
		return err
	}
	crashpoint.Reach("rm.snapshot.published")
	return nil
}

func (k *snapshotSink) finish() error {
	if err := k.out.Flush(); err != nil {
		return err
	}
	return errors.Join(binary.Write(k.file, binary.BigEndian, k.sum.Sum32()), k.file.Sync(), k.file.Close())
}

func (k *snapshotSink) publish() error {
	s := k.store
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if k.header.Index < s.index() {
		return fmt.Errorf("the snapshot at entry %d is overtaken by one at %d", k.header.Index, s.index())
	}
	if err := s.folder.rename(filepath.Base(k.file.Name()), snapshotFile); err != nil {
		return err
	}
	s.newest.Store(k.header.forRaft(k.size))
	s.onSaved(k.header.Index)
	return nil
}
