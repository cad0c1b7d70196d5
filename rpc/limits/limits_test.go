package limits_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/limits"
)

func TestLimitItselfIsAllowedAndTheRefusalNamesIt(t *testing.T) {
	if err := limits.Check("replicas", 7, 7); err != nil {
		t.Error(err)
	}
	err := limits.Check("replicas", 8, 7)
	if past, ok := errors.AsType[*limits.Error](err); !ok || past.Error() != "8 is past the limit on replicas, which is 7" {
		t.Errorf("got %v", err)
	}
}

func TestEveryNodesLargestAmountCanBeSummed(t *testing.T) {
	if math.MaxInt64/limits.Nodes < limits.Amount {
		t.Error("a cluster's capacity can overflow")
	}
}

func TestDiagnosticsAreValidTextWithinTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tail := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", "é", "世", "🙂", "\xff", "\xe4\xb8"})).Draw(t, "tail"), "")
		head := strings.Repeat("x", limits.DiagnosticsBytes-rapid.IntRange(3, 20).Draw(t, "room"))
		message := head + tail
		got := limits.Diagnostics(message)
		if len(got) > limits.DiagnosticsBytes || !utf8.ValidString(got) || !strings.HasPrefix(got, head) || limits.Diagnostics(got) != got {
			t.Fatalf("got %d bytes that end with %q", len(got), got[len(got)-20:])
		}
		if fits := len(message) <= limits.DiagnosticsBytes; utf8.ValidString(message) && (fits != (got == message) || fits == strings.HasSuffix(got, "…")) {
			t.Fatalf("a message of %d bytes ends with %q", len(message), got[len(head):])
		}
	})
}
