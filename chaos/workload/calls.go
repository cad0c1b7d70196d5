package workload

import (
	"context"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	browseEvery  = 300 * time.Millisecond
	callPatience = 30 * time.Second
)

// browse is a user who looks at recent jobs, and now and then submits one again, as a script does
// that has died and is run anew.
func (w *Workload) browse(number int) {
	u, dice := w.clients[number], rand.New(rand.NewPCG(w.Seed, 1+uint64(number)))
	w.every(w.ctx, browseEvery, func() {
		ctx, cancel := context.WithTimeout(w.ctx, callPatience)
		defer cancel()
		jobs := w.recentJobs()
		j := jobs[dice.IntN(len(jobs))]
		if dice.IntN(5) == 0 {
			repeater := u
			if w.Queues {
				repeater = j.owner // Another user's request would be another job.
			}
			_, _ = w.callSubmit(ctx, repeater, j) // It is on record.
			return
		}
		w.note(ctx, history.Operation{Client: u.name, Call: history.Read, Job: j.name()}, func() (*pb.Application, error) { return u.App(ctx, j.App) })
	})
}

// askAround puts a question to every replica, and not only to the one that it takes for the leader.
// A leader that was frozen finds these waiting as it thaws, about jobs that it has never heard of.
func (w *Workload) askAround() {
	w.every(w.ctx, browseEvery, func() {
		jobs := w.recentJobs()
		newest := jobs[len(jobs)-1]
		for _, address := range w.conn.Replicas() {
			w.watchers.Go(func() {
				ctx, cancel := context.WithTimeout(w.ctx, callPatience)
				defer cancel()
				w.note(ctx, history.Operation{Client: "a client of " + address, Call: history.Read, Job: newest.name()}, func() (*pb.Application, error) {
					reply, err := pb.NewClientServiceClient(w.conn.Replica(address)).GetApplication(ctx, &pb.GetApplicationRequest{ApplicationId: string(newest.App)})
					if status.Code(err) == codes.Unavailable {
						cancel() // It does not lead, and has said nothing about the job.
					}
					return reply.GetApplication(), err
				})
			})
		}
	})
}

func (w *Workload) callSubmit(ctx context.Context, u user, j *job) (app ids.App, err error) {
	w.note(ctx, history.Operation{Client: u.name, Call: history.Submit, Job: j.name()}, func() (*pb.Application, error) {
		app, err = u.Submit(ctx, j.submission, client.WithRequestID(ids.Request(j.name())))
		return &pb.Application{Id: string(app)}, err
	})
	return app, err
}

func (w *Workload) callKill(u user, j *job) {
	ctx, cancel := context.WithTimeout(w.ctx, callPatience)
	defer cancel()
	w.note(ctx, history.Operation{Client: u.name, Call: history.Kill, Job: j.name()}, func() (*pb.Application, error) {
		return u.Kill(ctx, j.App, "its user has changed their mind")
	})
}

// note records a call. One that fails as its context ends was given up, and has not been refused.
func (w *Workload) note(ctx context.Context, op history.Operation, call func() (*pb.Application, error)) {
	op.From = w.Recorder.Now()
	app, err := call()
	op.To = w.Recorder.Now()
	switch code := status.Code(err); {
	case err == nil:
		op.Answered, op.App, op.State = true, ids.App(app.GetId()), app.GetState()
	case code == codes.NotFound && op.Call != history.Submit:
		op.Answered = true
	case ctx.Err() == nil && code != codes.DeadlineExceeded:
		op.Failure = err.Error()
	case op.Call == history.Read:
		return // It has had no effect, and tells nothing.
	}
	w.Recorder.Use(func(h *history.History) { h.Operations = append(h.Operations, op) })
}
