// Package provider is how a node comes to say what it is: its attributes, and its label.
//
// A NodeManager's own sources are each a [Provider]. To add one, write a Provider, hand it to [Main]
// in a program of your own, and name that program as the node's attribute script or label script.
package provider

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/limits"
)

// A Provider looks at the machine.
type Provider interface {
	// Describe returns all that holds now. After an error, the node keeps the last good facts.
	Describe(ctx context.Context) (Facts, error)
}

// Facts are what one provider says about a node.
type Facts struct {
	// Attributes go by name, without a prefix. The cluster lists them under nm.yarn.io/.
	Attributes map[string]string
	// Label is empty for none.
	Label string
	// Warnings are for the NodeManager's log.
	Warnings []string
}

// Check returns the first thing in the facts that the cluster would refuse.
func (f Facts) Check() error {
	for _, name := range slices.Sorted(maps.Keys(f.Attributes)) {
		if err := checkAttribute(name, f.Attributes[name]); err != nil {
			return err
		}
	}
	if f.Label != "" {
		if err := constraint.CheckLabel(f.Label); err != nil {
			return err
		}
	}
	return limits.Check("the attributes of a node", len(f.Attributes), limits.Attributes)
}

func checkAttribute(name, value string) error {
	if err := constraint.CheckAttributeName(name); err != nil {
		return err
	}
	if err := constraint.CheckAttributeValue(value); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

var notInValue = regexp.MustCompile(`[^0-9a-zA-Z_.]+`)

// Value makes any text fit to be an attribute's value: "Xeon(R) CPU @ 2.2GHz" gives "Xeon-R-CPU-2.2GHz".
func Value(text string) string {
	value := strings.Trim(notInValue.ReplaceAllString(text, "-"), "-_.")
	return value[:min(len(value), limits.NameBytes)]
}

// Main is the whole of a provider's program. It prints the facts as a NodeManager reads them, or the
// error, and exits.
func Main(p Provider) {
	facts, err := p.Describe(context.Background())
	if err == nil {
		err = facts.Print(os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Print writes the facts as [ReadAttributes] and [ReadLabel] read them, unless they fail [Facts.Check].
func (f Facts) Print(w io.Writer) error {
	if err := f.Check(); err != nil {
		return err
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(f.Attributes)) {
		fmt.Fprintf(&text, "%s:%s,STRING,%s\n", attributeMark, name, f.Attributes[name])
	}
	if f.Label != "" {
		fmt.Fprintf(&text, "%s:%s\n", labelMark, f.Label)
	}
	_, err := io.WriteString(w, text.String())
	return err
}
