package shuffle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/plyard/plyard/rpc/plyardv1"
)

// An output's file is its partitions' bytes, an entry for each partition, and a footer. The entries
// have checksums of their own: zeros in the place of one would read as an empty partition.
const (
	magic       = "plyshuf1"
	entryBytes  = 8 + 8 + 4 + 4  // offset, size, the data's checksum, the entry's
	footerBytes = 4 + len(magic) // the number of partitions
)

var (
	errDamaged     = errors.New("it is damaged")
	errNoPartition = errors.New("it has no such partition")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.BigEndian
)

// index returns what follows the data.
func index(partitions []*plyardv1.Partition) (encoded []byte) {
	var offset int64
	for i, p := range partitions {
		entry := order.AppendUint64(nil, uint64(offset))
		entry = order.AppendUint64(entry, uint64(p.GetSizeBytes()))
		entry = order.AppendUint32(entry, p.GetCrc32C())
		encoded = order.AppendUint32(append(encoded, entry...), crc32.Update(uint32(i), castagnoli, entry))
		offset += p.GetSizeBytes()
	}
	return append(order.AppendUint32(encoded, uint32(len(partitions))), magic...)
}

// find returns one partition of a file.
func find(file *os.File, partition uint32) (*plyardv1.Partition, io.Reader, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, nil, err
	}
	footer, entry, end := make([]byte, footerBytes), make([]byte, entryBytes), size-int64(footerBytes)
	if _, err := file.ReadAt(footer, end); err != nil || string(footer[4:]) != magic {
		return nil, nil, errDamaged
	}
	count := order.Uint32(footer)
	if partition >= count {
		return nil, nil, fmt.Errorf("%w: it has %d", errNoPartition, count)
	}
	_, err = file.ReadAt(entry, end-int64(count-partition)*entryBytes)
	if err != nil || crc32.Update(partition, castagnoli, entry[:20]) != order.Uint32(entry[20:]) {
		return nil, nil, errDamaged
	}
	p := &plyardv1.Partition{SizeBytes: int64(order.Uint64(entry[8:])), Crc32C: order.Uint32(entry[16:])}
	return p, io.NewSectionReader(file, int64(order.Uint64(entry)), p.GetSizeBytes()), nil
}
