package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plyard/plyard/chaos/fault"
	"github.com/plyard/plyard/chaos/history"
)

// A rehearsal is a stage with no cluster, which notes what it is asked to do.
type rehearsal struct {
	log      []string
	noDisks  bool
	onInject func(fault.Fault) error
	broken   error
}

func (r *rehearsal) Lacks(f fault.Fault) string {
	if r.noDisks && f.Needs() == fault.Disks {
		return "no root"
	}
	return ""
}

func (r *rehearsal) Expand(t fault.Target) []fault.Target {
	if t == "each-node" {
		return []fault.Target{"node-1", "node-2"}
	}
	return []fault.Target{t}
}

func (r *rehearsal) Inject(_ context.Context, f fault.Fault, _ int) (fault.Injection, error) {
	injection := fault.Injection{What: fmt.Sprint(f.Kind.Name, " ", f.Target), At: time.Now()}
	if r.onInject != nil {
		if err := r.onInject(f); err != nil {
			return injection, err
		}
	}
	r.log = append(r.log, injection.What)
	injection.Heal = func(ctx context.Context) error {
		r.log = append(r.log, fmt.Sprintf("heal %s after %s", f.Target, time.Since(injection.At)))
		return ctx.Err()
	}
	return injection, nil
}

func (r *rehearsal) Settle(ctx context.Context) error {
	r.log = append(r.log, "settle")
	return errors.Join(r.broken, ctx.Err())
}

// perform runs a drill on a virtual clock, and interrupts it after an hour.
func (r *rehearsal) perform(t *testing.T, text string, seed uint64, duration time.Duration) (h *history.History, err error) {
	d := mustParse(t, text)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		recorder := history.NewRecorder()
		err = newPerformer(r, recorder, seed, func(string) {}).perform(ctx, d, duration)
		h = recorder.Close()
	})
	return h, err
}

func (r *rehearsal) did(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(r.log, "; "); got != want {
		t.Errorf("the stage was told\n%s\nwant\n%s", got, want)
	}
}

func TestInnerFaultsHealFirstAndTheClusterSettlesBetweenOuterOnes(t *testing.T) {
	r := &rehearsal{}
	if _, err := r.perform(t, "- {stop: each-node, for: 3s, during: [{kill: leader, for: 1s}]}", 1, 0); err != nil {
		t.Fatal(err)
	}
	r.did(t, "stop node-1; kill leader; heal leader after 1s; heal node-1 after 3s; settle; "+
		"stop node-2; kill leader; heal leader after 1s; heal node-2 after 3s; settle")
}

func TestASeedGivesTheSameFaultsAndEachComesBeforeAnyRepeats(t *testing.T) {
	run := func(seed uint64) []string {
		r := &rehearsal{}
		h, err := r.perform(t, Source("mixed"), seed, 3*time.Minute)
		if err != nil || h.Length < 3*time.Minute {
			t.Fatal(h.Length, err)
		}
		for _, kind := range fault.Kinds() {
			if !slices.ContainsFunc(h.Faults, func(f history.Fault) bool { return f.Kind == kind.Name }) {
				t.Errorf("seed %d has no %s", seed, kind.Name)
			}
		}
		return r.log
	}
	if !slices.Equal(run(7), run(7)) || slices.Equal(run(7), run(8)) {
		t.Error("the faults do not follow from the seed")
	}
}

func TestAnInterruptHealsEveryFaultInForce(t *testing.T) {
	r := &rehearsal{}
	_, err := r.perform(t, "- {freeze: node, during: [{wait: 10m, times: 5}, {wait: 5m}, {mute: leader, for: 10m}, {kill: all}]}", 1, 0)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	r.did(t, "freeze node; mute leader; heal leader after 5m0s; heal node after 1h0m0s")
}

func TestWhatIsSkippedOrMissedIsOnRecordAndDoesNotCount(t *testing.T) {
	r := &rehearsal{noDisks: true, onInject: func(fault.Fault) error { return fault.Missed("nobody") }}
	h, err := r.perform(t, "- {full-disk: leader, for: 1s}\n- kill: shim\n", 1, 0)
	if err != nil || len(h.Struck()) != 0 || h.Faults[0].Missed != "nobody" || !slices.Equal(h.Skipped, []history.Skip{{Fault: "full-disk leader", Reason: "no root"}}) {
		t.Errorf("got %+v and %v", h, err)
	}
	if h, err = r.perform(t, "- any-of: [{full-disk: leader, for: 1s}]\n", 1, time.Minute); err != nil || h.Length > 0 {
		t.Errorf("with nothing to do it took %s: %v", h.Length, err)
	}
}

func TestAClusterThatDoesNotComeBackEndsTheDrill(t *testing.T) {
	r := &rehearsal{broken: errors.New("rm-2 failed")}
	_, err := r.perform(t, "- kill: leader\n- kill: node\n", 1, time.Minute)
	if err == nil || err.Error() != "the cluster did not come back from kill leader: rm-2 failed" {
		t.Errorf("got %v", err)
	}
	r.did(t, "kill leader; heal leader after 0s; settle")
}

func TestARoundWithOnlyAWaitDoesNotEndTheDrill(t *testing.T) {
	h, err := (&rehearsal{}).perform(t, "- any-of: [{wait: 100ms}, {kill: leader}]", 1, time.Minute)
	if err != nil || h.Length < time.Minute {
		t.Errorf("it took %s: %v", h.Length, err)
	}
}

func TestAMissLeavesTheLaterFaultsAsTheyWere(t *testing.T) {
	const text = `
- {kill: node, during: [{any-of: [{kill: shim, for: 0s..9s}, {wait: 0s..9s}]}]}
- {stop: leader, for: 0s..9s}`
	whole, missing := &rehearsal{}, &rehearsal{onInject: func(f fault.Fault) error {
		if f.Target == "node" {
			return fault.Missed("nobody")
		}
		return nil
	}}
	for _, r := range []*rehearsal{whole, missing} {
		if _, err := r.perform(t, text, 1, 0); err != nil {
			t.Fatal(err)
		}
	}
	missing.did(t, "settle; "+strings.Join(whole.log[len(whole.log)-3:], "; "))
}
