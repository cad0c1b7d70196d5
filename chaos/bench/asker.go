package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/plyard/plyard/chaos/bench/probe"
	"github.com/plyard/plyard/rpc/client"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// An asker is the benchmark's handle on a probe.
type asker struct {
	orders  io.WriteCloser
	answers chan probe.Answer
	stop    func()
}

// startAsker returns an asker in the cluster of admin, which lasts as long as the testbed.
func (b *testbed) startAsker(ctx context.Context, admin *client.Client) (*asker, error) {
	id, err := admin.Submit(ctx, &pb.Submission{Name: "bench", Master: &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}})
	if err != nil {
		return nil, err
	}
	variables, err := admin.MasterEnv(ctx, id)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	b.atEnd(func() error { end(); return nil })
	cmd, a := exec.CommandContext(life, b.Binary, probe.Command), &asker{answers: make(chan probe.Answer, 1)}
	cmd.Env, cmd.Stderr = append(os.Environ(), variables...), os.Stderr
	if a.orders, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	said, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(a.answers)
		for decoder, answer := json.NewDecoder(said), (probe.Answer{}); decoder.Decode(&answer) == nil; answer = (probe.Answer{}) {
			a.answers <- answer
		}
		_ = cmd.Wait() // It has said why it ended.
	}()
	a.stop = func() {
		end()
		for range a.answers {
			continue
		}
	}
	b.atEnd(func() error { a.stop(); return nil })
	return a, within(ctx, trialPatience, "start a master", a.getGrant)
}

func (a *asker) order(ctx context.Context, order probe.Order) (probe.Answer, error) {
	_, _ = fmt.Fprintln(a.orders, order) // If it has ended, so have its answers.
	select {
	case answer, open := <-a.answers:
		if !open {
			return answer, fmt.Errorf("the benchmark's master ended before it could %s", order)
		}
		return answer, nil
	case <-ctx.Done():
		return probe.Answer{}, context.Cause(ctx)
	}
}

// getGrant asks for a container, and returns once the master has heard that it is granted.
func (a *asker) getGrant(ctx context.Context) error {
	_, err := a.timeGrant(ctx, time.Now())
	return err
}

// timeGrant is getGrant, and returns how long after some moment the master heard.
func (a *asker) timeGrant(ctx context.Context, began time.Time) (time.Duration, error) {
	answer, err := a.order(ctx, probe.Ask)
	return answer.At.Sub(began), err
}

// timeCommits returns how long each of a steady run of commits took, while something else went on.
func (a *asker) timeCommits(ctx context.Context, meanwhile func() error) (Sample, error) {
	if _, err := a.order(ctx, probe.StartCommitting); err != nil {
		return nil, err
	}
	if err := meanwhile(); err != nil {
		return nil, err
	}
	answer, err := a.order(ctx, probe.StopCommitting)
	return answer.Commits, err
}
