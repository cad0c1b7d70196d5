package jobspec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/resources"
)

// A reader takes one YAML value. Readers see each scalar as it was typed, so that YAML's guesses
// at types never change an argument such as 010, 1.10 or no.
type reader func(*yaml.Node) error

// keys are the keys that a section may have.
type keys map[string]reader

// A lineError is a fault at a known line.
type lineError struct {
	line  int
	cause error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }

// at places err, if there is one, at a node.
func at(node *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return &lineError{node.Line, err}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isEmpty(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// pairs reads a mapping. Two keys are the same if fold spells them alike.
func pairs(fold func(string) string, read func(key, value *yaml.Node) error) reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.MappingNode {
			return at(node, errors.New(`expected lines of the form "key: value"`))
		}
		seen := map[string]int{}
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := resolve(pair[0]), resolve(pair[1])
			if key.Kind != yaml.ScalarNode || key.ShortTag() == "!!merge" {
				return at(key, errors.New("a key must be a plain name, and << merges nothing here"))
			}
			if line, twice := seen[fold(key.Value)]; twice {
				return at(key, fmt.Errorf("%.80q is already set on line %d", key.Value, line))
			}
			seen[fold(key.Value)] = key.Line
			if err := read(key, value); err != nil {
				return err
			}
		}
		return nil
	}
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// foldKey makes max-attempts, max_attempts and maxAttempts one key.
func foldKey(key string) string { return separators.Replace(strings.ToLower(key)) }

// section reads a mapping with known keys. A key with no value is as good as absent.
func section(known keys) reader {
	names := slices.Sorted(maps.Keys(known))
	return pairs(foldKey, func(key, value *yaml.Node) error {
		i := slices.IndexFunc(names, func(name string) bool { return foldKey(name) == foldKey(key.Value) })
		if i < 0 {
			return at(key, fmt.Errorf("unknown key %.80q: the keys here are %s", key.Value, strings.Join(names, ", ")))
		}
		if isEmpty(value) {
			return nil
		}
		err := known[names[i]](value)
		if inner, ok := errors.AsType[*lineError](err); ok {
			return &lineError{inner.line, fmt.Errorf("%s: %w", names[i], inner.cause)}
		}
		return err
	})
}

func scalar(read func(string) error) reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.ScalarNode {
			return at(node, errors.New(`expected a single value: put quotes around text that holds ": " or starts with [ or {`))
		}
		if !strings.HasPrefix(node.ShortTag(), "!!") {
			return at(node, fmt.Errorf("YAML takes %.80q for a tag: put quotes around the text", node.Tag))
		}
		return at(node, read(node.Value))
	}
}

// list reads a sequence, or a single item as a sequence of one.
func list(item reader) reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.SequenceNode {
			return item(node)
		}
		for _, child := range node.Content {
			if err := item(resolve(child)); err != nil {
				return err
			}
		}
		return nil
	}
}

func text(to *string) reader {
	return scalar(func(s string) error { *to = s; return nil })
}

func word(to *string) reader {
	return scalar(func(s string) error { *to = strings.TrimSpace(s); return nil })
}

func texts(to *[]string) reader {
	return list(scalar(func(s string) error { *to = append(*to, s); return nil }))
}

func command(to *[]string) reader {
	return func(node *yaml.Node) error {
		if node.Kind == yaml.ScalarNode && strings.ContainsAny(node.Value, " \t\n") {
			return at(node, errors.New(`no shell splits a command: write a list such as [echo, hello] or [sh, -c, "echo hello"]`))
		}
		return texts(to)(node)
	}
}

func environment(to *map[string]string) reader {
	*to = map[string]string{}
	return pairs(strings.Clone, func(key, value *yaml.Node) error {
		return scalar(func(s string) error { (*to)[key.Value] = s; return nil })(value)
	})
}

func amounts(to *map[string]int64) reader {
	*to = map[string]int64{}
	return pairs(strings.Clone, func(key, value *yaml.Node) error {
		var amount int64
		err := number(&amount, 1, limits.Amount)(value)
		(*to)[key.Value] = amount
		return err
	})
}

func number[N int32 | uint32 | int64](to *N, least, most int64) reader {
	return scalar(func(s string) error {
		n, err := strconv.ParseInt(strings.TrimSpace(s), 10, 64)
		if err != nil || n < least || n > most {
			return fmt.Errorf("%.40q is not a whole number from %d to %d", s, least, most)
		}
		*to = N(n)
		return nil
	})
}

func size(to *int64) reader {
	return scalar(func(s string) (err error) {
		if *to, err = resources.ParseMiB(s); err == nil && *to == 0 {
			return errors.New("a size must be at least 1MiB")
		}
		return err
	})
}

func duration(to **durationpb.Duration) reader {
	return scalar(func(s string) error {
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(s, " ", "")))
		if err != nil || d <= 0 {
			return fmt.Errorf("%.40q is not a duration: write a positive one such as 90s, 10m or 1h30m", s)
		}
		*to = durationpb.New(d)
		return nil
	})
}

func boolean(to *bool) reader {
	return scalar(func(s string) error {
		switch strings.ToLower(strings.TrimSpace(s)) {
		case "true", "yes", "on":
			*to = true
		case "false", "no", "off":
			*to = false
		default:
			return fmt.Errorf("%.40q is neither true nor false", s)
		}
		return nil
	})
}
