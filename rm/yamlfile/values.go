package yamlfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/plyard/plyard/rpc/resources"
)

// A Reader takes one YAML value. Readers see each scalar as it was typed, so that YAML's guesses
// at types never change an argument such as 010, 1.10 or no.
type Reader func(*yaml.Node) error

// Keys are the keys that a section may have.
type Keys map[string]Reader

// A lineError is a fault at a known line.
type lineError struct {
	line  int
	cause error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }

// At places err, if there is one, at a node.
func At(node *yaml.Node, err error) error {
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

// Pairs reads a mapping. Two keys are the same if fold spells them alike.
func Pairs(fold func(string) string, read func(key, value *yaml.Node) error) Reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.MappingNode {
			return At(node, errors.New(`expected lines of the form "key: value"`))
		}
		seen := map[string]int{}
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := resolve(pair[0]), resolve(pair[1])
			if key.Kind != yaml.ScalarNode || key.ShortTag() == "!!merge" {
				return At(key, errors.New("a key must be a plain name, and << merges nothing here"))
			}
			if line, twice := seen[fold(key.Value)]; twice {
				return At(key, fmt.Errorf("%.80q is already set on line %d", key.Value, line))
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

// FoldKey makes max-attempts, max_attempts and maxAttempts one key.
func FoldKey(key string) string { return separators.Replace(strings.ToLower(key)) }

// Section reads a mapping with known keys. A key with no value is as good as absent.
func Section(known Keys) Reader {
	names := slices.Sorted(maps.Keys(known))
	return Pairs(FoldKey, func(key, value *yaml.Node) error {
		i := slices.IndexFunc(names, func(name string) bool { return FoldKey(name) == FoldKey(key.Value) })
		if i < 0 {
			return At(key, fmt.Errorf("unknown key %.80q: the keys here are %s", key.Value, strings.Join(names, ", ")))
		}
		return readValue(names[i], known[names[i]], value)
	})
}

func readValue(key string, read Reader, value *yaml.Node) error {
	if isEmpty(value) {
		return nil
	}
	err := read(value)
	if inner, ok := errors.AsType[*lineError](err); ok {
		return &lineError{inner.line, fmt.Errorf("%s: %w", key, inner.cause)}
	}
	return err
}

// Scalar reads a single value.
func Scalar(read func(string) error) Reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.ScalarNode {
			return At(node, errors.New(`expected a single value: put quotes around text that holds ": " or starts with [ or {`))
		}
		if !strings.HasPrefix(node.ShortTag(), "!!") {
			return At(node, fmt.Errorf("YAML takes %.80q for a tag: put quotes around the text", node.Tag))
		}
		return At(node, read(node.Value))
	}
}

// List reads a sequence, or a single item as a sequence of one.
func List(item Reader) Reader {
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

// Text reads a value with its spaces.
func Text(to *string) Reader {
	return Scalar(func(s string) error { *to = s; return nil })
}

// Word reads a value without the spaces around it.
func Word(to *string) Reader {
	return Scalar(func(s string) error { *to = strings.TrimSpace(s); return nil })
}

// Texts reads a list of values with their spaces.
func Texts(to *[]string) Reader {
	return List(Scalar(func(s string) error { *to = append(*to, s); return nil }))
}

// Number reads a whole number in a range.
func Number[N int32 | uint32 | int64](to *N, least, most int64) Reader {
	return Scalar(func(s string) error {
		n, err := strconv.ParseInt(strings.TrimSpace(s), 10, 64)
		if err != nil || n < least || n > most {
			return fmt.Errorf("%.40q is not a whole number from %d to %d", s, least, most)
		}
		*to = N(n)
		return nil
	})
}

// Size reads a positive size, in MiB.
func Size(to *int64) Reader {
	return Scalar(func(s string) (err error) {
		if *to, err = resources.ParseMiB(s); err == nil && *to == 0 {
			return errors.New("a size must be at least 1MiB")
		}
		return err
	})
}

// Duration reads a positive duration.
func Duration(to *time.Duration) Reader {
	return Scalar(func(s string) error {
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(s, " ", "")))
		if err != nil || d <= 0 {
			return fmt.Errorf("%.40q is not a duration: write a positive one such as 90s, 10m or 1h30m", s)
		}
		*to = d
		return nil
	})
}

// Boolean reads true or false, also as yes, no, on or off.
func Boolean(to *bool) Reader {
	return Scalar(func(s string) error {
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
