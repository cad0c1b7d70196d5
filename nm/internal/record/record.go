// Package record reads and writes the small files in which a node remembers its containers. Each
// is in an envelope, and appears whole or not at all. It is not API.
package record

import (
	"errors"
	"fmt"
	"os"

	"github.com/plyard/plyard/nm/internal/record/envelope"
	"github.com/plyard/plyard/rpc/durable"
)

// ErrUnreadable says that a file is there, but is damaged.
var ErrUnreadable = envelope.ErrUnreadable

// Read returns the record at path, or nil if there is no such file.
func Read[T any](path string) (*T, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value, err := envelope.Open[T](text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return value, nil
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
	text, err := envelope.Seal(value)
	if err != nil {
		return err
	}
	return write(path, text, 0o600)
}
