package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler/audit"
)

// Replay audits a journal from the cluster's beginning up to an index. No verdict depends on how long
// anything took, so neither a fault nor a slow machine can raise a false alarm.
func Replay(path string, upTo uint64) (*history.Audit, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	entries, rests := map[uint64]*entry{}, map[uint64][]*rest{}
	for line := range bytes.Lines(text) {
		var r record
		switch {
		case json.Unmarshal(line, &r) != nil || r.Index > upTo:
		case r.Entry != nil:
			entries[r.Index] = r.Entry
		case r.Rest != nil:
			rests[r.Index] = append(rests[r.Index], r.Rest)
		}
	}
	r := &replay{state: fsm.New()}
	for _, index := range slices.Sorted(maps.Keys(entries)) {
		if err := r.apply(index, entries[index]); err != nil {
			return nil, err
		}
		for _, pass := range rests[index] {
			r.Passes++
			r.Idling = append(r.Idling, at(index, audit.Idle(r.state, pass.ready, pass.Now))...)
		}
	}
	r.Hash, err = r.state.Hash()
	return &r.Audit, err
}

type replay struct {
	history.Audit
	state *fsm.State
	// sinceGrant holds the state after the last batch of grants, and after each entry since.
	sinceGrant []*fsm.State
}

func (r *replay) apply(index uint64, e *entry) error {
	var cmd *statev1.Command
	if e.Data != nil {
		cmd = &statev1.Command{}
		if err := proto.Unmarshal(e.Data, cmd); err != nil {
			return fmt.Errorf("entry %d of the journal cannot be read: %w", index, err)
		}
	}
	// A refusal is a part of the story. That of a batch means that its leader had been deposed.
	if refusal := r.state.Apply(index, e.Term, cmd); refusal == nil && cmd.GetGrant() != nil {
		r.judge(index, cmd.GetGrant())
		r.sinceGrant = nil
	} else if refusal == nil && cmd.GetSetQueues() != nil {
		r.QueueFiles++
	}
	r.state.TakeChanges()
	r.sinceGrant = append(r.sinceGrant, r.state.Clone())
	return nil
}

// judge holds a batch to the limits in force when it was made. Other entries may have overtaken it,
// such as a new queue file or a node's loss, so that need not be the state that it meets. But a leader
// plans a batch only when the last is applied, so one of the states since then must allow all of it.
func (r *replay) judge(index uint64, grant *statev1.Grant) {
	met := r.sinceGrant[len(r.sinceGrant)-1]
	r.Misplaced = append(r.Misplaced, at(index, audit.Commit(met, grant, &r.Granted))...)
	for _, state := range slices.Backward(r.sinceGrant) {
		if len(audit.Grant(state, grant)) == 0 {
			return
		}
	}
	r.PastLimits = append(r.PastLimits, at(index, audit.Grant(met, grant))...)
}

func at(index uint64, violations []string) []string {
	for i, violation := range violations {
		violations[i] = fmt.Sprintf("at entry %d, %s", index, violation)
	}
	return violations
}
