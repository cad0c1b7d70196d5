// Package yamlfile reads the YAML files that people write, and places each fault at its line. A
// file's layout is given as nested [Reader]s. It is not API.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Read hands the one document of a file to read. kind says in errors what the file is meant to be.
func Read(name, kind string, maxBytes int, read Reader) error {
	file, err := os.Open(name)
	if err != nil {
		return fmt.Errorf("cannot read the %s: %w", kind, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(maxBytes)+1))
	if err != nil {
		return fmt.Errorf("cannot read the %s: %w", kind, err)
	}
	if len(data) > maxBytes {
		return fmt.Errorf("%s is past the limit on the bytes of a %s, which is %d", name, kind, maxBytes)
	}
	return Parse(name, kind, data, read)
}

// Parse is [Read] for a file that is in memory.
func Parse(name, kind string, data []byte, read Reader) error {
	top, err := onlyDocument(kind, data)
	if err == nil {
		err = read(top)
	}
	if at, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", name, at.line, at.cause)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// maxEntries bounds the parser's memory, which is some hundred bytes for an entry that takes two in a file.
const maxEntries = 500_000

// checkEntries counts, without parsing, the marks of which every key, list item, comment and document has one.
func checkEntries(data []byte) error {
	entries := 0
	for i, b := range data {
		switch b {
		case ':', '?', ',', '[', '{', '#':
			entries++
		case '-', '.':
			if i+1 == len(data) || data[i+1] <= ' ' || data[i+1] >= utf8.RuneSelf {
				entries++
			}
		}
		if entries > maxEntries {
			return &lineError{1 + bytes.Count(data[:i], []byte("\n")), errTooManyEntries}
		}
	}
	return nil
}

var errTooManyEntries = fmt.Errorf("it is past the limit on the keys, list items and comments of a YAML file, which is %d", maxEntries)

// onlyDocument returns the one document in data that is not empty.
func onlyDocument(kind string, data []byte) (*yaml.Node, error) {
	if err := checkEntries(data); err != nil {
		return nil, err
	}
	var top *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && top == nil:
			return nil, fmt.Errorf("the %s is empty", kind)
		case errors.Is(err, io.EOF):
			return top, nil
		case err != nil:
			return nil, fmt.Errorf("%w: look for a tab, a no-break space, a ``` fence or text that needs quotes", err)
		case isEmpty(document.Content[0]):
		case top != nil:
			return nil, At(&document, fmt.Errorf("a second document begins here, and a file holds one %s", kind))
		default:
			top = document.Content[0]
		}
	}
}
