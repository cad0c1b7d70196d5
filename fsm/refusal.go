package fsm

import (
	"fmt"
	"maps"
	"slices"

	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A Refusal says why a command, or a question, does not fit the state. A refused command changes nothing.
type Refusal struct {
	Kind    Kind
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// A Kind tells a caller what it can do about a Refusal.
type Kind int

// The kinds of refusal.
const (
	Invalid    Kind = iota // the request is wrong in itself
	NotFound               // it names something that does not exist
	Exists                 // its name or id is taken
	Conflict               // the state does not allow it now
	Exhausted              // it is past a limit, or there is no room
	Denied                 // the caller may not do this
	Superseded             // it comes from an attempt that is over
	Stale                  // it was decided by the leader of another term; the next one may be asked
	TooNew                 // this code cannot apply it, and must not apply anything after it
)

func refuse(kind Kind, format string, args ...any) error {
	return &Refusal{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// exhausted turns a limit's error, if there is one, into a refusal.
func exhausted(err error) error {
	if err != nil {
		return refuse(Exhausted, "%v", err)
	}
	return nil
}

// checkAmounts refuses a size that would spoil the totals of everyone else. Admission has said so
// in better words; this is what the invariants rest on.
func checkAmounts(what string, r *pb.Resources) error {
	amounts := slices.AppendSeq([]int64{r.GetMemoryMib(), r.GetVcores()}, maps.Values(r.GetNamed()))
	if slices.Min(amounts) < 0 || slices.Max(amounts) > limits.Amount {
		return refuse(Invalid, "each amount in %s must be from 0 to %d", what, int64(limits.Amount))
	}
	return nil
}
