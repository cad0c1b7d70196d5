package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/queuefile"
)

// leaves are in every tree that is drawn, so that no submission is refused for want of its queue.
var leaves = []string{"root.default", "root.prod", "root.dev.eng", "root.dev.science"}

// shareOut has the operator apply a queue file, and now and then another in the midst of the storm.
func (w *world) shareOut() {
	text := w.drawQueueFile()
	w.note(w.operator.process, "applies %s", text)
	file, err := queuefile.Parse(&queuefile.File{Name: "drawn.yaml", Data: []byte(text)}, nil)
	if err != nil {
		panic(err)
	}
	set := &statev1.SetQueues{Upload: "whole", Part: file.Config}
	w.operate(&statev1.Command{Operation: &statev1.Command_SetQueues{SetQueues: set}}, func(err error) {
		if w.judge("queues", err); w.faultsLeft > 0 && w.chance(0.4) {
			w.after(nil, w.between(time.Second, 20*time.Second), w.shareOut)
		}
	})
}

func (w *world) drawQueueFile() string {
	// some keeps each setting in one file of three.
	some := func(settings ...string) (kept string) {
		for _, setting := range settings {
			if w.chance(0.33) {
				kept += setting + ", "
			}
		}
		return kept
	}
	policy := pick(w, "capacity", "capacity", "fair", "fair", "fifo")
	// The maximum leaves room for the largest job's master with one of its tasks.
	anyQueue := func() string {
		return some(fmt.Sprint("weight: ", 2+w.IntN(4)), "maximum: {memory: 5GiB, vcores: 3}", fmt.Sprint("max-running-apps: ", 1+w.IntN(2)))
	}
	leaf := func() string {
		settings := anyQueue() + some("master-share: 10%", "preemptable: false", "ordering: "+pick(w, "fifo", "fair", "drf"),
			"label-shares: {gpu: {guarantee: 1w, maximum: {memory: 5GiB, vcores: 3}}}")
		if policy == "fair" {
			return settings + some("minimum: {memory: 3GiB, vcores: 2}")
		}
		if !w.drawsGangs {
			settings += some("user-limit-factor: 1")
		}
		return settings + some("min-user-share: 50%")
	}
	var top strings.Builder
	top.WriteString(some("max-running-apps-per-user: 2"))
	if policy == "fair" {
		top.WriteString("minimum-timeout: 1s, fair-share-timeout: 2s, fair-share-threshold: 100%, " + some("locality: {node-wait: 2s, rack-wait: 1s}"))
	} else {
		top.WriteString(some("locality: {node-delay: 3}"))
	}
	if w.chance(0.75) {
		fmt.Fprintf(&top, "preemption: {enabled: true, wait-before-kill: %s, %s}, ", pick(w, "100ms", "3s"),
			map[bool]string{true: "utilization-threshold: 30%", false: "max-per-round: 50%"}[policy == "fair"])
	}
	return fmt.Sprintf("{policy: %s, %squeues: {default: {%s}, prod: {%s}, dev: {%squeues: {eng: {%s}, science: {%s}}}}}",
		policy, &top, leaf(), leaf(), anyQueue(), leaf(), leaf())
}

// enqueue puts a job in one of the leaves, once there are several, and gives it enough tasks to compete.
func (w *world) enqueue(j *job) {
	if w.latest.Queue("root.prod") != nil {
		j.submission.Queue = pick(w, leaves...)
		j.shell().Tasks += pick[uint32](w, 0, 0, 8)
	}
}
