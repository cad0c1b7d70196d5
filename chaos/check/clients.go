package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// searchPatience bounds the search for one job's order, which takes microseconds as a rule.
const searchPatience = time.Minute

// clients checks each job by itself: a history is linearizable if that of each object is.
func clients(h *history.History, v *Verdict) {
	v.Evidence = Count(h.Answered(), "operation")
	for job, ops := range groupBy(h.Operations, func(op history.Operation) string { return op.Job }) {
		var calls []porcupine.Operation
		for _, op := range ops {
			call := porcupine.Operation{Input: op, Call: int64(op.From), Return: int64(op.To)}
			if op.Failure != "" {
				v.violated("a %s of job %s failed: %s", op.Call, job, op.Failure)
			}
			if !op.Answered {
				call.Return = math.MaxInt64 // It may take effect at any later time, or never.
			}
			if op.Answered || op.Call == history.Kill {
				calls = append(calls, call)
			}
		}
		if result := porcupine.CheckOperationsTimeout(jobModel, calls, searchPatience); result != porcupine.Ok {
			v.violated("no order was found that explains the answers about job %s: %s", job, tell(ops))
		}
	}
}

// A known is a job as its clients have seen it so far. The cluster may have moved it on since.
type known struct {
	app   ids.App
	state pb.ApplicationState
}

const (
	accepted = pb.ApplicationState_APPLICATION_STATE_ACCEPTED
	killed   = pb.ApplicationState_APPLICATION_STATE_KILLED
)

var jobModel = porcupine.Model{
	Init: func() any { return known{} },
	Step: func(state, op, _ any) (bool, any) { return state.(known).after(op.(history.Operation)) },
}

// after reports whether op's answer is possible next. A job moves forward by itself, but only a kill
// makes it KILLED.
func (k known) after(op history.Operation) (possible bool, next known) {
	seen := known{op.App, op.State}
	switch {
	case op.Call == history.Submit && k.app == "":
		return true, known{op.App, accepted}
	case op.Call == history.Submit:
		return op.App == k.app, k
	case !op.Answered && k.state.Ended():
		return true, k
	case !op.Answered:
		return true, known{k.app, killed}
	case op.App != k.app || k.state.Ended():
		return seen == k, k
	case op.Call == history.Kill:
		return op.State.Ended(), seen
	default:
		return op.State >= k.state && op.State != killed, seen
	}
}

// tell lists a job's answers as they began, without those that say nothing new.
func tell(ops []history.Operation) string {
	ops = slices.DeleteFunc(slices.Clone(ops), func(op history.Operation) bool { return !op.Answered })
	slices.SortFunc(ops, func(a, b history.Operation) int { return cmp.Compare(a.From, b.From) })
	var told []string
	for _, op := range slices.CompactFunc(ops, func(a, b history.Operation) bool { return a.Call == b.Call && a.App == b.App && a.State == b.State }) {
		answer := pb.EnumName(op.State)
		if op.Call == history.Submit {
			answer = string(op.App)
		} else if op.State == 0 {
			answer = "not found"
		}
		told = append(told, fmt.Sprintf("%s by %s from %.3f s to %.3f s: %s", op.Call, op.Client, op.From.Seconds(), op.To.Seconds(), answer))
	}
	return strings.Join(told, "; ")
}
