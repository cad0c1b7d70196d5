package drill

import (
	"cmp"
	"context"
	"slices"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/rpc/ids"
)

func (r *run) watch(ctx context.Context) {
	if r.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Duration)
		defer cancel()
	}
	r.tell("the canary runs: do your worst, put everything back, and then press Ctrl-C for the verdict")
	<-ctx.Done()
}

// noticed infers from their effects the faults that somebody else has caused.
func noticed(h *history.History) (faults []history.Fault) {
	add := func(kind, what string, during history.Span, daemons ...string) {
		faults = append(faults, history.Fault{Kind: kind, What: what, Daemons: daemons, Began: during.From, Healed: during.To, Settled: during.To})
	}
	for i, outage := range h.Outages {
		if before := h.Leaders[i].Subject; before != outage.Subject {
			add("new leader", outage.Subject+" took over from "+before, outage, before)
		}
	}
	for _, trouble := range h.Troubles {
		add(trouble.Label, trouble.Subject+" was "+trouble.Label, trouble, trouble.Subject)
	}
	attempts, _ := h.Masters()
	for i, now := range attempts[min(1, len(attempts)):] {
		if before := attempts[i]; before.Subject != now.Subject && ids.Attempt(before.Subject).App() == ids.Attempt(now.Subject).App() {
			add("new master", now.Subject+" took over", history.Span{From: before.To, To: now.From})
		}
	}
	slices.SortStableFunc(faults, func(a, b history.Fault) int { return cmp.Compare(a.Began, b.Began) })
	return faults
}
