package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
)

// The layout of a bolt file, version 2, as far as it is checked here.
const (
	pageHeaderSize = 16 // id, flags, count of elements, count of overflow pages
	elementSize    = 16
	metaSize       = 64 // the last 8 bytes are a checksum of the rest
	branchPage     = 0x01
	leafPage       = 0x02
	bucketElement  = 0x01
)

var native = binary.NativeEndian

// checkBoltFile finds the damage that bolt would hide, or that recover cannot catch. Given one bad
// meta page, bolt silently goes back a transaction; given a loop among its pages, it runs out of
// stack. A meta page fits in one sector, so a crash does not tear it.
func checkBoltFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	meta, err := newestMeta(file)
	if err != nil {
		return damaged(path, "%w", err)
	}
	tree := pageTree{file: file, pageSize: meta.pageSize, seen: map[uint64]bool{}, pages: meta.pages}
	if uint64(info.Size()) < meta.pages*meta.pageSize {
		return damaged(path, "it is cut short at %d of %d bytes", info.Size(), meta.pages*meta.pageSize)
	}
	if err := tree.walk(meta.root); err != nil {
		return damaged(path, "%w", err)
	}
	return nil
}

type boltMeta struct{ pageSize, root, pages, transaction uint64 }

func newestMeta(file io.ReaderAt) (newest boltMeta, err error) {
	for page := range uint64(2) {
		raw := make([]byte, metaSize)
		if _, err := file.ReadAt(raw, int64(page*newest.pageSize+pageHeaderSize)); err != nil {
			return newest, fmt.Errorf("meta page %d: %w", page, err)
		}
		sum := fnv.New64a()
		sum.Write(raw[:metaSize-8])
		if sum.Sum64() != native.Uint64(raw[metaSize-8:]) {
			return newest, fmt.Errorf("meta page %d: %w", page, errChecksum)
		}
		meta := boltMeta{uint64(native.Uint32(raw[8:])), native.Uint64(raw[16:]), native.Uint64(raw[40:]), native.Uint64(raw[48:])}
		if meta.transaction >= newest.transaction {
			newest = meta
		}
	}
	return newest, nil
}

type pageTree struct {
	file            io.ReaderAt
	pageSize, pages uint64
	seen            map[uint64]bool
}

// walk checks that what hangs from a page is a tree, and that each element lies inside its page.
func (t pageTree) walk(id uint64) error {
	page, err := t.read(id)
	if err != nil {
		return fmt.Errorf("page %d: %w", id, err)
	}
	for i := range uint64(native.Uint16(page[10:])) {
		child, ok := childOf(page, pageHeaderSize+i*elementSize)
		if !ok {
			return fmt.Errorf("page %d: element %d lies outside it", id, i)
		}
		if child != 0 {
			if err := t.walk(child); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t pageTree) read(id uint64) ([]byte, error) {
	if id >= t.pages || t.seen[id] {
		return nil, errors.New("out of range, or used twice")
	}
	t.seen[id] = true
	header := make([]byte, pageHeaderSize)
	if _, err := t.file.ReadAt(header, int64(id*t.pageSize)); err != nil {
		return nil, err
	}
	kind, length := native.Uint16(header[8:]), 1+uint64(native.Uint32(header[12:]))
	if native.Uint64(header) != id || kind != branchPage && kind != leafPage || id+length > t.pages {
		return nil, errors.New("bad header")
	}
	page := make([]byte, length*t.pageSize)
	_, err := t.file.ReadAt(page, int64(id*t.pageSize))
	return page, err
}

// childOf returns the page to which the element at an offset leads, or 0 if it leads to none.
func childOf(page []byte, at uint64) (child uint64, ok bool) {
	size := uint64(len(page))
	if at+elementSize > size {
		return 0, false
	}
	field := func(n uint64) uint64 { return uint64(native.Uint32(page[at+4*n:])) }
	if native.Uint16(page[8:]) == branchPage { // key offset, key size, child
		child = native.Uint64(page[at+8:])
		return child, child != 0 && at+field(0)+field(1) <= size
	}
	value := at + field(1) + field(2) // flags, key offset, key size, value size
	switch {
	case value+field(3) > size:
		return 0, false
	case field(0)&bucketElement == 0:
		return 0, true
	case field(3) < 16:
		return 0, false
	}
	if child = native.Uint64(page[value:]); child != 0 {
		return child, true
	}
	// A small bucket has no page of its own: its only leaf follows its header.
	return 0, field(3) >= 16+pageHeaderSize && native.Uint16(page[value+16+8:]) == leafPage
}
