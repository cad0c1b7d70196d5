// Package workload keeps a cluster busy as its users would, and records all that they see. It uses
// only the public API, so it runs against any cluster. It is not API.
//
// One job at a time is the canary, whose master is a witness too.
package workload

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/wait"
)

// Options describe a workload.
type Options struct {
	Config *client.Config
	// Program is the plyard program, and Scratch a folder for jobs' files.
	Program, Scratch string
	// Ledger is the file for the witnesses' notes. Without one the cluster is taken for somebody's
	// own: the program is staged, notes come from logs, and nothing but the canary runs.
	Ledger string
	// Queue is the canary's.
	Queue string
	Seed  uint64
	// Queues adds users and queue files, Placement labels, attributes, constraints and gangs, and
	// Frameworks MapReduce jobs and DAGs. Each needs a Ledger.
	Queues, Placement, Frameworks bool

	Recorder *history.Recorder
	// Tell is given what a person who watches would want to know.
	Tell func(string)
}

// A Workload is safe for concurrent use.
type Workload struct {
	Options
	name    string
	clients []user
	conn    *leader.Conn // For what the client package does not offer.

	// Watching and the jobs under way last as long as ctx. New jobs end sooner, with submitting.
	ctx, submitting      context.Context
	stop, stopSubmitting context.CancelFunc
	jobs, watchers       sync.WaitGroup

	mu     sync.Mutex
	canary *job
	recent []*job // Accepted, and sure to be on the cluster's record.
}

// A user has a connection of its own, and so its own idea of who leads.
type user struct {
	*client.Client
	name string
}

const userCount = 3

// Start returns once the first canary is accepted.
func Start(ctx context.Context, o Options) (*Workload, error) {
	credentials, err := auth.FromPEM([]byte(o.Config.CA), []byte(o.Config.Cert), []byte(o.Config.Key))
	if err != nil {
		return nil, err
	}
	w := &Workload{Options: o, name: "drill-" + strings.ToLower(rand.Text()[:6])}
	w.ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	w.submitting, w.stopSubmitting = context.WithCancel(w.ctx)
	w.conn = leader.Dial(leader.Config{Addresses: o.Config.Replicas, TLS: credentials.ClientTLS(auth.RoleRM, "")})
	if err = w.connect(ctx); err == nil {
		err = w.startOperator(ctx)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	first := w.newCanary(1)
	if err := w.submit(ctx, first); err != nil {
		w.Close()
		return nil, fmt.Errorf("cannot submit the canary: %w", err)
	}

	w.jobs.Go(func() { w.runCanaries(first) })
	if !w.gentle() {
		w.jobs.Go(w.runJobs)
	}
	if w.Frameworks {
		w.jobs.Go(w.runMapReduce)
		w.jobs.Go(w.runDAGs)
	}
	for _, watch := range []func(){w.probe, w.askAround, w.watchReplicas, w.watchNodes} {
		w.watchers.Go(watch)
	}
	if w.Placement {
		w.watchers.Go(w.readTraits)
	}
	for i := range w.clients {
		w.watchers.Go(func() { w.browse(i) })
	}
	return w, nil
}

// connect makes the clients. Under Queues each is a user of its own, and an admin, to see the others' jobs.
func (w *Workload) connect(ctx context.Context) (err error) {
	for i := range userCount {
		name, config := fmt.Sprintf("client-%d", i+1), w.Config
		if w.Queues && i > 0 {
			if config, err = w.clients[0].AddUser(ctx, client.NewUser{Name: ids.User(name), Admin: true}); err != nil {
				return fmt.Errorf("cannot add the user %s: %w", name, err)
			}
		}
		c, err := client.New(config, client.WithGiveUpAfter(0))
		if err != nil {
			return err
		}
		w.clients = append(w.clients, user{c, name})
	}
	return nil
}

func (w *Workload) gentle() bool { return w.Ledger == "" }

// Finish submits nothing more, and waits until every job has ended or ctx has.
func (w *Workload) Finish(ctx context.Context) {
	w.stopSubmitting()
	defer context.AfterFunc(ctx, w.stop)()
	w.jobs.Wait()
}

// Abandon kills the jobs that are under way.
func (w *Workload) Abandon(ctx context.Context) {
	w.stopSubmitting()
	for _, app := range w.Running(true) {
		if _, err := w.clients[0].Kill(ctx, app, "its drill is over"); err != nil {
			w.Tell(fmt.Sprintf("%s is left to end by itself: %v", app, err))
		}
	}
}

// Close returns when nothing more is recorded.
func (w *Workload) Close() {
	w.stop()
	w.jobs.Wait()
	w.watchers.Wait()
	w.conn.Close()
	for _, u := range w.clients {
		u.Close()
	}
}

// every runs step until ctx ends, with a pause before each run. A gentle workload pauses for longer.
func (w *Workload) every(ctx context.Context, d time.Duration, step func()) {
	if w.gentle() {
		d *= 3
	}
	for wait.For(ctx, d) {
		step()
	}
}
