package drill

import (
	"context"
	"fmt"

	"github.com/plyard/plyard/rm/queuefile"
	"github.com/plyard/plyard/rpc/ids"
)

// The jobs go to these leaves, and the canary to root.default. The load is about as much as the cluster
// holds, so each queue now and then borrows, and has to give back.
var leaves = []ids.Queue{"root.prod", "root.dev.eng", "root.dev.science"}

const tree = `
queues:
  default: {weight: 4, preemptable: false}
  prod: {weight: 5}
  dev:
    weight: 3
    maximum: {vcores: 6}
    queues: {eng: {weight: 2}, science: {max-running-apps: 3}}`

var policies = []string{
	"policy: capacity\npreemption: {enabled: true, wait-before-kill: 200ms, interval: 200ms}",
	"policy: fair\npreemption: {enabled: true, wait-before-kill: 200ms}\nfair-share-timeout: 200ms\nfair-share-threshold: 100%",
}

// shareOut applies the queues, under the policy that the seed draws.
func (r *run) shareOut(ctx context.Context) error {
	file, err := queuefile.Parse(&queuefile.File{Name: "drill.yaml", Data: []byte(policies[r.Seed%uint64(len(policies))] + tree)}, nil)
	if err == nil {
		_, err = r.stage.Admin().ApplyQueues(ctx, file.Config)
	}
	if err != nil {
		return fmt.Errorf("cannot apply the drill's queues: %w", err)
	}
	return nil
}
