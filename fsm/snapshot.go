package fsm

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm/statev1"
)

// snapshotFormat is the framing of a snapshot. What its records mean follows the cluster version.
const snapshotFormat = 1

var storedForm = proto.MarshalOptions{Deterministic: true}

// WriteSnapshot writes the state's records, followed by their hash.
func (s *State) WriteSnapshot(w io.Writer) error {
	buffered, sum := bufio.NewWriter(w), sha256.New()
	if err := s.writeRecords(io.MultiWriter(buffered, sum)); err != nil {
		return err
	}
	trailer := &statev1.Record{Record: &statev1.Record_Trailer{Trailer: &statev1.Trailer{Sha256: sum.Sum(nil)}}}
	if _, err := protodelim.MarshalTo(buffered, trailer); err != nil {
		return err
	}
	return buffered.Flush()
}

// Hash returns the SHA-256 of the state's records, in hex.
func (s *State) Hash() (string, error) {
	sum := sha256.New()
	err := s.writeRecords(sum)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// writeRecords frames them as protodelim does, but in one buffer: garbage as large as the state would start a collection.
func (s *State) writeRecords(w io.Writer) (err error) {
	var message, framed []byte
	for record := range s.records {
		if message, err = storedForm.MarshalAppend(message[:0], record); err != nil {
			return err
		}
		framed = protowire.AppendBytes(framed[:0], message)
		if _, err := w.Write(framed); err != nil {
			return err
		}
	}
	for _, p := range s.ended.all() {
		framed = protowire.AppendString(framed[:0], string(p))
		if _, err := w.Write(framed); err != nil {
			return err
		}
	}
	return nil
}

// ReadSnapshot returns the state in a snapshot. It fails on one that is cut short, damaged, or
// holds anything that this code does not know: leaving something out would lose it.
func ReadSnapshot(r io.Reader) (*State, error) {
	s, in := New(), &hashingReader{bufio.NewReader(r), sha256.New()}
	var sum []byte
	for n := 1; ; n++ {
		sum = in.sum.Sum(sum[:0])
		record := &statev1.Record{}
		err := protodelim.UnmarshalFrom(in, record)
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return nil, fmt.Errorf("the snapshot is cut short at record %d", n)
		case err != nil:
		case (n == 1) != (record.GetHeader() != nil):
			err = errors.New("a snapshot has one header, at its start")
		case record.GetTrailer() == nil:
			err = s.restore(record)
		case bytes.Equal(record.GetTrailer().GetSha256(), sum):
			if err = atEnd(in); err == nil {
				s.changes, s.vacated, s.relisted = Changes{}, nil, nil
				return s, nil
			}
		default:
			return nil, errors.New("the snapshot is damaged: its records do not match their hash")
		}
		if err != nil {
			return nil, fmt.Errorf("record %d of the snapshot: %w", n, err)
		}
	}
}

func atEnd(r io.ByteReader) error {
	_, err := r.ReadByte()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cmp.Or(err, errors.New("it is the last, and more bytes follow it"))
}

// A hashingReader hashes exactly the bytes that have been taken from it.
type hashingReader struct {
	r   *bufio.Reader
	sum hash.Hash
}

func (h *hashingReader) Read(p []byte) (int, error) {
	n, err := h.r.Read(p)
	h.sum.Write(p[:n])
	return n, err
}

func (h *hashingReader) ReadByte() (byte, error) {
	var b [1]byte
	_, err := io.ReadFull(h, b[:])
	return b[0], err
}
