// Package envelope is the format of a record: JSON with a format version and a checksum. It is not API.
package envelope

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

const version = 1

// ErrUnreadable says that a record is damaged. A newer format is another error, because the way out of
// damage would throw a sound file away.
var ErrUnreadable = errors.New("cannot be understood")

type envelope struct {
	Version int             `json:"version"`
	CRC32   uint32          `json:"crc32"`
	Data    json.RawMessage `json:"data"`
}

// Seal returns the text of a record.
func Seal[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(envelope{version, crc32.ChecksumIEEE(data), data})
	return append(text, '\n'), err
}

// Open returns the record in a text. Its errors are worded to follow the file's name.
func Open[T any](text []byte) (*T, error) {
	var e envelope
	var value T
	switch err := json.Unmarshal(text, &e); {
	case err == nil && e.Version > version:
		return nil, fmt.Errorf("has format %d, and this Plyard reads format %d: run the newer Plyard that wrote it", e.Version, version)
	case err != nil, e.Version != version, e.CRC32 != crc32.ChecksumIEEE(e.Data), json.Unmarshal(e.Data, &value) != nil:
		return nil, fmt.Errorf("%w: it is cut short or damaged", ErrUnreadable)
	}
	return &value, nil
}
