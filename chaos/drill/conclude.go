package drill

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/journal"
	"github.com/plyard/plyard/chaos/witness"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// endPatience is the bound on the time from the last fault until all work has ended and is gone.
	endPatience = 2 * time.Minute
	// brokenPatience replaces it once the verdict is certain.
	brokenPatience = 15 * time.Second
)

// conclude lets the work end, and adds to the history how things then stand.
func (r *run) conclude(ctx context.Context, mishap error) (*history.History, error) {
	patience := endPatience
	if mishap != nil {
		r.tell(mishap.Error())
		patience = brokenPatience
	}
	r.tell("waiting for all work to end")
	ending, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r.work.Finish(ending)
	if ending.Err() != nil {
		r.abandon(ctx)
	}
	r.work.Close()
	leftovers := r.awaitNoLeftovers(ending)

	h := r.recorder.Close()
	h.Leftovers, h.Strict = leftovers, r.Drill != nil && r.Drill.Strict
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, err := range []error{mishap, r.inspect(asking, h), r.audit(h)} {
		if err != nil {
			h.Mishaps = append(h.Mishaps, err.Error())
		}
	}
	var err error
	if h.Notes, err = r.notes(h); r.Drill == nil {
		h.Faults = noticed(h)
	}
	return h, err
}

func (r *run) awaitNoLeftovers(ctx context.Context) []string {
	for r.stage.Cluster() != nil {
		if left := r.stage.Cluster().Leftovers(); len(left) == 0 || ctx.Err() != nil {
			return left
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}

// inspect has the cluster say how it stands.
func (r *run) inspect(ctx context.Context, h *history.History) (err error) {
	admin, cluster := r.stage.Admin(), r.stage.Cluster()
	if h.Check, err = admin.Check(ctx); err != nil {
		return fmt.Errorf("the cluster cannot be checked: %w", err)
	}
	queues, err := admin.QueueConfig(ctx)
	if err != nil {
		return err
	}
	h.SharesVCores = queues.GetScheduling().GetCalculator() == pb.Calculator_CALCULATOR_MEMORY
	filter := &pb.ListApplicationsRequest{All: true}
	if cluster == nil {
		filter.User = h.Accepted()[0].Final.GetUser()
	}
	if h.Listed, err = admin.FindApps(ctx, filter); err != nil || cluster == nil {
		return err
	}
	nodes, err := admin.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if room := node.GetAllocated(); node.GetLiveContainers() > 0 || room.GetMemoryMib() > 0 || room.GetVcores() > 0 {
			h.Leftovers = append(h.Leftovers, "room that is still granted on "+node.GetInfo().GetName())
		}
	}
	return cluster.Ready(ctx)
}

func (r *run) audit(h *history.History) (err error) {
	if r.Live == nil && h.Check != nil {
		h.Audit, err = journal.Replay(r.path(journalFile), h.Check.GetIndex())
	}
	return err
}

// notes reads the ledger or, where there is none, the logs.
func (r *run) notes(h *history.History) (notes []witness.Note, err error) {
	if r.ledger != "" {
		text, err := os.ReadFile(r.ledger)
		if err != nil {
			return nil, err
		}
		return witness.ReadNotes(text)
	}
	for _, job := range h.Jobs {
		for _, c := range job.Containers {
			found, _ := witness.ReadNotes([]byte(c.Stdout)) // A log that is garbled is for a checker to report.
			notes = append(notes, found...)
		}
	}
	return notes, nil
}
