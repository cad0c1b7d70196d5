package replica

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// This file is the format of raft.db. One bucket has the entries by index, and another the ballot and the span. Numbers
// are big-endian. Bolt has no checksum over its data, so each record ends with a CRC-32C of its key and itself.

var (
	entriesBucket, marksBucket = []byte("entries"), []byte("marks")
	ballotKey, spanKey         = []byte("ballot"), []byte("span")

	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("wrong checksum")
	errNoRecord = errors.New("its record is missing")
)

// entryHeadBytes is an entry's term and type. Its data follows.
const entryHeadBytes = 8 + 1

// A ballot is what a replica must remember about elections.
type ballot struct {
	ID       ID     `json:"id"`
	Term     uint64 `json:"term"`
	VoteTerm uint64 `json:"voteTerm"`
	VoteFor  []byte `json:"voteFor"`
}

func writeBallot(db *bbolt.DB, b ballot) error {
	text, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return db.Update(func(tx *bbolt.Tx) error { return writeMark(tx, ballotKey, text) })
}

func readBallot(db *bbolt.DB) (b ballot, err error) {
	text, err := readRecord(db, marksBucket, ballotKey)
	if err == nil {
		err = json.Unmarshal(text, &b)
	}
	return b, err
}

// A span says which entries the log holds; any others in the file are leftovers. All that comes
// before first is in the snapshot. In an empty log, last is first-1.
type span struct{ first, last uint64 }

func (s span) holds(index uint64) bool { return s.first <= index && index <= s.last }

func (s span) empty() bool { return s.last < s.first }

func readSpan(db *bbolt.DB) (span, error) {
	record, err := readRecord(db, marksBucket, spanKey)
	if err != nil {
		return span{}, err
	}
	return span{binary.BigEndian.Uint64(record), binary.BigEndian.Uint64(record[8:])}, nil
}

func entryKey(index uint64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 8), index) }

// writeEntries stores entries and the log's new span in one transaction.
func writeEntries(db *bbolt.DB, s span, entries []*raft.Log) error {
	return db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(entriesBucket)
		if err != nil {
			return err
		}
		bucket.FillPercent = 1 // Nothing ever comes between two entries.
		for _, entry := range entries {
			key, record := entryKey(entry.Index), make([]byte, 0, entryHeadBytes+len(entry.Data)+crc32.Size)
			record = append(append(binary.BigEndian.AppendUint64(record, entry.Term), byte(entry.Type)), entry.Data...)
			if err := bucket.Put(key, sealed(key, record)); err != nil {
				return err
			}
		}
		return writeMark(tx, spanKey, binary.BigEndian.AppendUint64(entryKey(s.first), s.last))
	})
}

func readEntry(db *bbolt.DB, index uint64, entry *raft.Log) error {
	record, err := readRecord(db, entriesBucket, entryKey(index))
	if err == nil {
		*entry = raft.Log{Index: index, Term: binary.BigEndian.Uint64(record), Type: raft.LogType(record[8]), Data: record[entryHeadBytes:]}
	}
	return err
}

// deleteEntries removes the records up to an index.
func deleteEntries(db *bbolt.DB, through uint64) error {
	return db.Update(func(tx *bbolt.Tx) (err error) {
		entries, last := tx.Bucket(entriesBucket).Cursor(), entryKey(through)
		for key, _ := entries.First(); err == nil && key != nil && bytes.Compare(key, last) <= 0; key, _ = entries.Seek(key) {
			err = entries.Delete()
		}
		return err
	})
}

func writeMark(tx *bbolt.Tx, key, record []byte) error {
	marks, err := tx.CreateBucketIfNotExists(marksBucket)
	if err != nil {
		return err
	}
	return marks.Put(key, sealed(key, record))
}

func checksum(key, record []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, record)
}

func sealed(key, record []byte) []byte {
	return binary.BigEndian.AppendUint32(record, checksum(key, record))
}

// readRecord returns a copy, without its checksum.
func readRecord(db *bbolt.DB, bucket, key []byte) (record []byte, _ error) {
	err := db.View(func(tx *bbolt.Tx) error {
		var stored []byte
		if b := tx.Bucket(bucket); b != nil {
			stored = b.Get(key)
		}
		switch end := len(stored) - crc32.Size; {
		case end < 0:
			return errNoRecord
		case binary.BigEndian.Uint32(stored[end:]) != checksum(key, stored[:end]):
			return errChecksum
		default:
			record = bytes.Clone(stored[:end])
			return nil
		}
	})
	return record, err
}
