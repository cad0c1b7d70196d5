package shallow_test

import (
	"errors"
	"io"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/plyard/plyard/rm/internal/shallow"
)

func TestOnlyTheRestRunsOnTheCallersStack(t *testing.T) {
	here := func() bool { return strings.Contains(string(debug.Stack()), "testing.tRunner") }
	var handler, rest, aside bool
	err := shallow.Handle(func() error {
		handler = here()
		return shallow.Rest(func() error {
			rest = here()
			return shallow.Aside(func() error {
				aside = here()
				return io.EOF
			})
		})
	})
	if handler || !rest || aside || !errors.Is(err, io.EOF) {
		t.Errorf("on the caller's stack ran the handler: %t, its rest: %t, and work aside: %t; the result is %v", handler, rest, aside, err)
	}
}

func TestAHandlerThatLeavesNoRestHasItsOwnResult(t *testing.T) {
	for _, want := range []error{nil, io.EOF} {
		if err := shallow.Handle(func() error { return want }); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
