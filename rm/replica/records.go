package replica

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"math"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// This file is the format of raft.db. Bolt has no checksum over its data, so each record has one.

const (
	ballotKey = "ballot"
	// spanIndex is the log index under which the span is kept. Being an entry, it changes in
	// the same transaction as the entries it counts.
	spanIndex = math.MaxUint64
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("wrong checksum")
)

// A ballot is what a replica must remember about elections.
type ballot struct {
	ID       ID     `json:"id"`
	Term     uint64 `json:"term"`
	VoteTerm uint64 `json:"voteTerm"`
	VoteFor  []byte `json:"voteFor"`
}

func writeBallot(db *raftboltdb.BoltStore, b ballot) error {
	text, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return db.Set([]byte(ballotKey), binary.BigEndian.AppendUint32(text, crc32.Checksum(text, castagnoli)))
}

func readBallot(db *raftboltdb.BoltStore) (b ballot, err error) {
	record, err := db.Get([]byte(ballotKey))
	if err != nil {
		return b, err
	}
	end := len(record) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(record[end:]) != crc32.Checksum(record[:end], castagnoli) {
		return b, errChecksum
	}
	err = json.Unmarshal(record[:end], &b)
	return b, err
}

// A span says which entries the log holds; any others in the file are leftovers. All that comes
// before first is in the snapshot. In an empty log, last is first-1.
type span struct{ first, last uint64 }

func (s span) holds(index uint64) bool { return s.first <= index && index <= s.last }

func (s span) empty() bool { return s.last < s.first }

func readSpan(db *raftboltdb.BoltStore) (span, error) {
	var record raft.Log
	if err := readEntry(db, spanIndex, &record); err != nil {
		return span{}, err
	}
	return span{binary.BigEndian.Uint64(record.Data), binary.BigEndian.Uint64(record.Data[8:])}, nil
}

// writeEntries stores entries and the log's new span in one transaction.
func writeEntries(db *raftboltdb.BoltStore, s span, entries []*raft.Log) error {
	records := make([]*raft.Log, 0, len(entries)+1)
	add := func(record raft.Log) {
		record.Extensions = entryChecksum(&record)
		records = append(records, &record)
	}
	for _, entry := range entries {
		add(*entry)
	}
	add(raft.Log{Index: spanIndex, Data: binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, s.first), s.last)})
	return db.StoreLogs(records)
}

func readEntry(db *raftboltdb.BoltStore, index uint64, entry *raft.Log) error {
	*entry = raft.Log{}
	if err := db.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || !bytes.Equal(entry.Extensions, entryChecksum(entry)) {
		return errChecksum
	}
	entry.Extensions = nil
	return nil
}

func entryChecksum(entry *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(make([]byte, 0, 17), entry.Index)
	head = append(binary.BigEndian.AppendUint64(head, entry.Term), byte(entry.Type))
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, entry.Data))
}
