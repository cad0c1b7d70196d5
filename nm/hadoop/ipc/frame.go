package ipc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// Preamble opens a connection: "hrpc", the version 9, a service class, and the wish for SASL.
const Preamble = "hrpc\x09\x00\xdf"

// Call ids that stand for no call.
const (
	ContextCall = -3
	PingCall    = -4
	SASLCall    = -33
)

// Steps of SASL.
const (
	SASLSuccess uint32 = iota
	SASLNegotiate
	SASLInitiate
)

var errMalformed = errors.New("the frame is malformed")

// A Frame is what is left to read of a row of messages, each after its length.
type Frame []byte

// ReadFrame reads a frame of at most limit bytes. It takes memory only as the bytes arrive.
func ReadFrame(r io.Reader, limit uint32) (Frame, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > limit {
		return nil, fmt.Errorf("%w: it has %d bytes, and the limit is %d", errMalformed, size, limit)
	}
	var frame bytes.Buffer
	_, err := io.CopyN(&frame, r, int64(size))
	return frame.Bytes(), err
}

// Next decodes the next message.
func (f *Frame) Next(message proto.Message) error {
	data, n := protowire.ConsumeBytes(*f)
	if n < 0 {
		return fmt.Errorf("%w: a message is longer than its frame", errMalformed)
	}
	*f = (*f)[n:]
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, message); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	return nil
}

// WriteFrame writes messages as one frame.
func WriteFrame(w io.Writer, messages ...proto.Message) error {
	frame := make([]byte, 4)
	for _, message := range messages {
		data, err := proto.Marshal(message)
		if err != nil {
			return err
		}
		frame = protowire.AppendBytes(frame, data)
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	_, err := w.Write(frame)
	return err
}
