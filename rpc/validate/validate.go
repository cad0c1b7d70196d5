// Package validate judges requests by their content alone. Servers call it before they act; a
// client may call it first, to refuse a job before it uploads anything.
package validate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

var resourceName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._/-]*$`)

// Resources checks the size of a container or the capacity of a node.
func Resources(r *plyardv1.Resources) error {
	if r.GetMemoryMib() == 0 {
		return errors.New("memory must be at least 1MiB")
	}
	err := cmp.Or(
		amount("memory", r.GetMemoryMib()),
		amount("vcores", r.GetVcores()),
		limits.Check("named resources", len(r.GetNamed()), limits.NamedResources),
	)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.GetNamed())) {
		if err := cmp.Or(ResourceName(name), amount(name, r.GetNamed()[name])); err != nil {
			return err
		}
	}
	return nil
}

// ResourceName checks the name of a named resource.
func ResourceName(name string) error {
	if len(name) > 63 || !resourceName.MatchString(name) || strings.EqualFold(name, "memory") || strings.EqualFold(name, "vcores") {
		return fmt.Errorf("%.80q cannot name a resource: use a letter, then letters, digits and . _ / -, and neither memory nor vcores", name)
	}
	return nil
}

func amount(name string, n int64) error {
	if n < 0 {
		return fmt.Errorf("%s is %d, and must not be negative", name, n)
	}
	return in(name, limits.Check("an amount of a resource", n, limits.Amount))
}

// Name checks a short text that a user chose, such as a label or a request id. what says which.
func Name(what, name string) error {
	return cmp.Or(text(what, name), in(what, limits.Check("the bytes of a name", len(name), limits.NameBytes)))
}

// Signal reads a signal's name, with or without SIG and in any letter case.
func Signal(name string) (syscall.Signal, error) {
	signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(name)), "SIG"))
	if signal == 0 {
		return 0, fmt.Errorf("%.40q is not a signal: give a name such as TERM, KILL or USR1", name)
	}
	return signal, nil
}

// text checks a string that must survive both protobuf and exec.
func text(what, s string) error {
	if !utf8.ValidString(s) || strings.ContainsRune(s, 0) {
		return fmt.Errorf("%s %.80q must be UTF-8 text with no NUL byte", what, s)
	}
	return nil
}

// in says where an error, if there is one, was found.
func in(where string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", where, err)
	}
	return nil
}

// each returns the first error that check finds among items.
func each[T any](items []T, check func(T) error) error {
	for _, item := range items {
		if err := check(item); err != nil {
			return err
		}
	}
	return nil
}
