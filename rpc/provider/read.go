package provider

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/plyard/plyard/rpc/limits"
)

// What a script's lines begin with, before a colon. It may print any others.
const (
	attributeMark = "NODE_ATTRIBUTE"
	labelMark     = "NODE_PARTITION"
)

// ReadAttributes reads the lines "NODE_ATTRIBUTE:name,STRING,value" of a script's output. One that
// is wrong fails them all. Of two with one name, the later counts.
func ReadAttributes(output string) (Facts, error) {
	var facts Facts
	for number, text := range marked(output, attributeMark) {
		if err := facts.addFields(text); err != nil {
			return Facts{}, fmt.Errorf("line %d: %w", number, err)
		}
	}
	return facts, nil
}

// ReadLabel reads the last line "NODE_PARTITION:label" of a script's output. Without one there is no label.
func ReadLabel(output string) (Facts, error) {
	var facts Facts
	for _, text := range marked(output, labelMark) {
		facts.Label = text
	}
	return facts, facts.Check()
}

// marked ranges over the lines with a mark, as their numbers and what follows it.
func marked(output, mark string) iter.Seq2[int, string] {
	plain := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(output)
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(plain) {
			number++
			first, rest, has := strings.Cut(line, ":")
			if has && strings.EqualFold(strings.TrimSpace(first), mark) && !yield(number, strings.TrimSpace(rest)) {
				return
			}
		}
	}
}

// ParseAttributes reads a setting: "jdk=17,ssd=true" or, as Hadoop writes it, "jdk,STRING,17:ssd,STRING,true".
// It may have several lines, each in either form.
func ParseAttributes(text string) (Facts, error) {
	var facts Facts
	for line := range strings.Lines(text) {
		add, separator := facts.addFields, ":"
		if first, _, _ := strings.Cut(line, ","); strings.Contains(first, "=") {
			add, separator = facts.addPair, ","
		}
		for item := range strings.SplitSeq(line, separator) {
			if item = strings.TrimSpace(item); item == "" {
				continue
			}
			if err := add(item); err != nil {
				return Facts{}, err
			}
		}
	}
	return facts, nil
}

func (f *Facts) addPair(text string) error {
	name, value, has := strings.Cut(text, "=")
	if !has {
		return fmt.Errorf("%.80q has no value: write name=value", text)
	}
	return f.add(name, value)
}

func (f *Facts) addFields(text string) error {
	fields := strings.Split(text, ",")
	if len(fields) != 3 {
		return fmt.Errorf("%.80q must have three fields, as name,STRING,value does, and has %d", text, len(fields))
	}
	if kind := strings.TrimSpace(fields[1]); !strings.EqualFold(kind, "STRING") {
		return fmt.Errorf("%.80q has the type %.40q: the only type is STRING", text, kind)
	}
	return f.add(fields[0], fields[2])
}

func (f *Facts) add(name, value string) error {
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if err := checkAttribute(name, value); err != nil {
		return err
	}
	if f.Attributes == nil {
		f.Attributes = map[string]string{}
	}
	if _, again := f.Attributes[name]; again {
		if warning := name + " is given more than once: the last value counts"; !slices.Contains(f.Warnings, warning) {
			f.Warnings = append(f.Warnings, warning)
		}
	}
	f.Attributes[name] = value
	return limits.Check("the attributes of a node", len(f.Attributes), limits.Attributes)
}
