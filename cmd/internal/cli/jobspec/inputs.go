package jobspec

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/storage"
)

// ReadInputList reads a MapReduce job's inputs from a file. A line is a path, which starts from the
// file's folder, and then if it likes a tab and the names of nodes. A # begins a line of comment.
func ReadInputList(name string) (inputs []*plyardv1.MapReduceInput, err error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of inputs: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limits.SubmissionBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the list of inputs: %w", err)
	case len(data) > limits.SubmissionBytes:
		return nil, fmt.Errorf("%s is past the limit on the bytes of a submission, which is %d: list folders or globs", name, limits.SubmissionBytes)
	}
	data, _, err = transform.Bytes(encodings.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || strings.ContainsRune(string(data), 0) {
		return nil, fmt.Errorf("%s is not UTF-8 text: save it as that", name)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	for i, line := range strings.Split(text, "\n") {
		path, nodes, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if path = strings.TrimSpace(path); path == "" || path[0] == '#' {
			continue
		}
		if !filepath.IsAbs(path) && !strings.Contains(path, "://") {
			path = storage.Join(filepath.Dir(name), path)
		}
		if last := strings.LastIndexByte(path, ' '); nodes == "" && last > 0 && !exists(path) && exists(strings.TrimSpace(path[:last])) {
			return nil, fmt.Errorf("a tab, not a space, goes between a path and its nodes (%s:%d)", name, i+1)
		}
		in := &plyardv1.MapReduceInput{Path: path, Nodes: strings.FieldsFunc(nodes, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })}
		for _, node := range in.GetNodes() {
			if _, err := ids.ParseName[ids.Node](node); err != nil {
				return nil, fmt.Errorf("%w (%s:%d)", err, name, i+1)
			}
		}
		inputs = append(inputs, in)
	}
	if len(inputs) == 0 {
		return nil, fmt.Errorf("%s lists no input", name)
	}
	return inputs, nil
}
