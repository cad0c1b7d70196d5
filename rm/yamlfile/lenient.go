package yamlfile

import (
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/plyard/plyard/rm/spelling"
)

// Lenient makes readers that go on past a repeated or an unknown key, and tell it of each.
type Lenient func(line int, warning func() string)

// Pairs is like [Pairs], except that the last of a repeated key counts, and nothing is an empty mapping.
func (warn Lenient) Pairs(fold func(string) string, read func(key, value *yaml.Node) error) Reader {
	return func(node *yaml.Node) error {
		if isEmpty(node) {
			return nil
		}
		if node.Kind != yaml.MappingNode {
			return Pairs(fold, read)(node)
		}
		last, kept := map[string]*yaml.Node{}, *node
		for pair := range slices.Chunk(node.Content, 2) {
			key := resolve(pair[0])
			if earlier := last[fold(key.Value)]; earlier != nil {
				warn(pair[0].Line, func() string {
					return fmt.Sprintf("%.80q is also set on line %d: the last one counts", key.Value, earlier.Line)
				})
			}
			last[fold(key.Value)] = pair[0]
		}
		kept.Content = nil
		for pair := range slices.Chunk(node.Content, 2) {
			if last[fold(resolve(pair[0]).Value)] == pair[0] {
				kept.Content = append(kept.Content, pair...)
			}
		}
		return Pairs(fold, read)(&kept)
	}
}

// Section is like [Section], except that it passes over a key that it does not know.
func (warn Lenient) Section(known Keys) Reader {
	names := make(map[string]string, len(known))
	for name := range known {
		names[FoldKey(name)] = name
	}
	return warn.Pairs(FoldKey, func(key, value *yaml.Node) error {
		if name, ok := names[FoldKey(key.Value)]; ok {
			return readValue(name, known[name], value)
		}
		warn(key.Line, func() string {
			if near := spelling.Nearest(key.Value, slices.Sorted(maps.Keys(known))); near != "" {
				return fmt.Sprintf("unknown key %.80q is ignored: did you mean %s?", key.Value, near)
			}
			return fmt.Sprintf("unknown key %.80q is ignored", key.Value)
		})
		return nil
	})
}

// Lookup returns the value that a lenient section would read for a key, or nil. It is for a key
// that says how the others are read.
func Lookup(node *yaml.Node, key string) *yaml.Node {
	key = FoldKey(key)
	for i := len(node.Content) - 2; node.Kind == yaml.MappingNode && i >= 0; i -= 2 {
		if typed := resolve(node.Content[i]).Value; len(typed) >= len(key) && FoldKey(typed) == key {
			if value := resolve(node.Content[i+1]); !isEmpty(value) {
				return value
			}
			break
		}
	}
	return nil
}

// CheckAliases refuses a document whose aliases would give it more than maxBytes, or too many entries, or
// no end. A layout that nests without a fixed depth needs it.
func CheckAliases(top *yaml.Node, maxBytes int) error {
	if outweighs(top, maxBytes, func(node *yaml.Node) int { return len(node.Value) + 1 }) {
		return fmt.Errorf("with its aliases written out, it is past the limit on its bytes, which is %d", maxBytes)
	}
	// An entry is at most a key and a value, and the top is none.
	if outweighs(top, 2*maxEntries+1, func(*yaml.Node) int { return 1 }) {
		return fmt.Errorf("with its aliases written out, %w", errTooManyEntries)
	}
	return nil
}

func outweighs(top *yaml.Node, most int, weigh func(*yaml.Node) int) bool {
	sums := map[*yaml.Node]int{}
	var sumOf func(*yaml.Node) int
	sumOf = func(node *yaml.Node) int {
		node = resolve(node)
		if known, seen := sums[node]; seen {
			return known
		}
		if node.Anchor != "" {
			sums[node] = most + 1 // What it is worth if it holds itself.
		}
		sum := weigh(node)
		for _, child := range node.Content {
			sum = min(sum+sumOf(child), most+1)
		}
		if node.Anchor != "" {
			sums[node] = sum
		}
		return sum
	}
	return sumOf(top) > most
}
