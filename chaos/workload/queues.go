package workload

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/rm/queuefile"
)

// The jobs go to these leaves, and the canary to root.default. The load is about as much as the cluster
// holds, so each queue now and then borrows, and has to give back.
var leaves = []string{"root.prod", "root.dev.eng", "root.dev.science"}

var policies = []string{"fifo", "capacity", "fair"}

// enqueue puts a job in one of the leaves, if there are any.
func (w *Workload) enqueue(j *job, dice *rand.Rand) {
	if w.Queues {
		j.submission.Queue = leaves[dice.IntN(len(leaves))]
	}
}

// shareOut applies a queue file, under each policy in turn.
func (o *operator) shareOut(ctx context.Context) error {
	text := o.drawQueueFile(policies[(o.Seed+o.round)%uint64(len(policies))])
	file, err := queuefile.Parse(&queuefile.File{Name: "drill.yaml", Data: []byte(text)}, nil)
	return o.change(ctx, history.Setting{Span: history.Span{Subject: "queues", Label: text}}, func() error {
		if err == nil {
			_, err = o.clients[0].ApplyQueues(ctx, file.Config)
		}
		return err
	})
}

// drawQueueFile draws limits that bind under the load, and refuse no submission. The canary has a
// queue, a user and a priority of its own, so it waits only for its turn.
func (o *operator) drawQueueFile(policy string) string {
	// some keeps each setting in every other file.
	some := func(settings ...string) (kept string) {
		for _, setting := range settings {
			if o.dice.IntN(2) == 0 {
				kept += setting + ", "
			}
		}
		return kept
	}
	leaf := func() string {
		settings := some(fmt.Sprint("max-running-apps: ", 2+o.dice.IntN(2)), "master-share: 4%")
		switch {
		case policy == "fair":
			return settings + some("minimum: {memory: 512MiB, vcores: 2}")
		case o.submitting.Err() == nil: // A gang may be past this cap for good, so the last file has none.
			settings += some("user-limit-factor: 1")
		}
		return settings + some("min-user-share: 50%")
	}
	top, canarys := some("max-running-apps-per-user: 4"), ""
	switch policy {
	case "fifo":
		canarys = some("master-share: 10%") // That is the share of all masters.
	case "capacity":
		top += "preemption: {enabled: true, wait-before-kill: 200ms, interval: 200ms}, "
	case "fair":
		top += "preemption: {enabled: true, wait-before-kill: 200ms}, minimum-timeout: 200ms, fair-share-timeout: 200ms, fair-share-threshold: 100%, "
	}
	return fmt.Sprintf("{policy: %s, %smax-priority: 1, queues: {default: {%sweight: 4, preemptable: false}, prod: {%sweight: 5}, "+
		"dev: {weight: 3, maximum: {vcores: %d}, queues: {eng: {%sweight: 2}, science: {%s}}}}}",
		policy, top, canarys, leaf(), 3+o.dice.IntN(4), leaf(), leaf())
}
