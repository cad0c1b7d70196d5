package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/plyard/plyard/rm/spelling"
	"github.com/plyard/plyard/rpc/limits"
)

const dataDirFlag = "data-dir"

// settings are a daemon's one table. Each entry is a flag, a variable and a key in a file, and the
// flag's own parser reads all three.
type settings struct{ *pflag.FlagSet }

func newSettings() settings { return settings{pflag.NewFlagSet("", pflag.ContinueOnError)} }

// complete takes what no flag has set from the environment, and what is still unset from the file.
func (s settings) complete(file string) error {
	if err := s.readEnvironment(); err != nil {
		return usage(err)
	}
	if file == "" {
		return nil
	}
	text, err := readAtMost(file, limits.ConfigBytes+1)
	if err != nil {
		return fmt.Errorf("read the settings: %w", err)
	}
	if err := s.readYAML(text); err != nil {
		return usage(fmt.Errorf("%s: %w", file, err))
	}
	return nil
}

func readAtMost(path string, n int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, n))
}

func (s settings) readYAML(text []byte) error {
	if err := limits.Check("the bytes of a configuration file", len(text), limits.ConfigBytes); err != nil {
		return err
	}
	seen := map[*pflag.Flag]int{}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%w: look for a tab, a no-break space, a ``` fence or text that needs quotes", err)
		}
		switch top := document.Content[0]; {
		case top.ShortTag() == "!!null":
		case len(seen) > 0:
			return fmt.Errorf("line %d: a second YAML document begins: keep one daemon's settings in each file", document.Line)
		case top.Kind != yaml.MappingNode:
			return fmt.Errorf(`line %d: expected lines of the form "setting: value"`, top.Line)
		default:
			for pair := range slices.Chunk(top.Content, 2) {
				if err := s.readPair(pair[0], pair[1], seen); err != nil {
					return fmt.Errorf("line %d: %w", pair[0].Line, err)
				}
			}
		}
	}
}

// find takes data-dir, data_dir and dataDir for one key.
func (s settings) find(key string) (found *pflag.Flag) {
	s.VisitAll(func(f *pflag.Flag) {
		if spelling.Fold(key) == spelling.Fold(f.Name) {
			found = f
		}
	})
	return found
}

func (s settings) readPair(key, value *yaml.Node, seen map[*pflag.Flag]int) error {
	f := s.find(key.Value)
	if f == nil {
		if near := nearestFlag(s.FlagSet, key.Value); near != "" {
			return fmt.Errorf("unknown setting %.80q: did you mean %q?", key.Value, near)
		}
		return fmt.Errorf("unknown setting %.80q: the settings are the flags that --help lists", key.Value)
	}
	if line, twice := seen[f]; twice {
		return fmt.Errorf("%s is already set on line %d", f.Name, line)
	}
	seen[f] = key.Line
	if f.Changed {
		return nil
	}
	_, many := f.Value.(*listFlag)
	texts, err := yamlValues(value, many)
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	for _, text := range texts {
		if err := f.Value.Set(text); err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
		f.Changed = true
	}
	return nil
}

// yamlValues returns a value as it would be given to a flag: as typed, whatever YAML would guess
// its type to be. Where there may be many, a list gives its items and a mapping gives NAME=VALUE.
func yamlValues(node *yaml.Node, many bool) (texts []string, err error) {
	switch {
	case node.Kind == yaml.AliasNode:
		return yamlValues(node.Alias, many)
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		return nil, fmt.Errorf("YAML takes %.80q for a tag: put quotes around the text", node.Tag)
	case node.ShortTag() == "!!null":
		return nil, nil
	case node.Kind == yaml.ScalarNode:
		return []string{strings.TrimSpace(node.Value)}, nil
	case !many:
		return nil, errors.New(`expected a single value: put quotes around text that holds ": " or starts with [ or {`)
	}
	width := 1
	if node.Kind == yaml.MappingNode {
		width = 2
	}
	for item := range slices.Chunk(node.Content, width) {
		var parts []string
		for _, child := range item {
			listed := width == 2 && child.Kind == yaml.SequenceNode // As in {gpu: [0, 1]}.
			part, err := yamlValues(child, listed)
			if err != nil {
				return nil, err
			} else if listed {
				part = []string{strings.Join(part, ",") + ","}
			}
			parts = append(parts, part...)
		}
		texts = append(texts, strings.Join(parts, "="))
	}
	return texts, nil
}
