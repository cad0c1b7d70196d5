// Package record reads and writes the small files in which a node remembers its containers. Each
// is JSON with a format version and a checksum, and appears whole or not at all. It is not API.
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/plyard/plyard/rpc/durable"
)

const version = 1

// ErrUnreadable says that a file is there, but is damaged. A newer format is another error, because
// the way out of damage would throw a sound file away.
var ErrUnreadable = errors.New("cannot be understood")

type envelope struct {
	Version int             `json:"version"`
	CRC32   uint32          `json:"crc32"`
	Data    json.RawMessage `json:"data"`
}

// Read returns the record at path, or nil if there is no such file.
func Read[T any](path string) (*T, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var e envelope
	var value T
	switch err := json.Unmarshal(text, &e); {
	case err == nil && e.Version > version:
		return nil, fmt.Errorf("%s has format %d, and this Plyard reads format %d: run the newer Plyard that wrote it", path, e.Version, version)
	case err != nil, e.Version != version, e.CRC32 != crc32.ChecksumIEEE(e.Data), json.Unmarshal(e.Data, &value) != nil:
		return nil, fmt.Errorf("%s %w: it is cut short or damaged", path, ErrUnreadable)
	}
	return &value, nil
}

// Write puts the record at path, durably, in place of any other.
func Write[T any](path string, value T) error {
	return publish(path, value, durable.WriteFile)
}

// Create is like Write, but fails with os.ErrExist if there is a file at path already.
func Create[T any](path string, value T) error {
	return publish(path, value, durable.CreateFile)
}

func publish[T any](path string, value T, write func(string, []byte, os.FileMode) error) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	text, err := json.Marshal(envelope{version, crc32.ChecksumIEEE(data), data})
	if err != nil {
		return err
	}
	return write(path, append(text, '\n'), 0o600)
}
