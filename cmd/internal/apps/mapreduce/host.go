package mapreduce

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/am"
)

const (
	// secretKey is the one checkpoint key that an application's jobs share.
	secretKey    = "mapreduce-secret"
	requestBytes = 4 << 20
	// idleWait is how long the answer to a worker without a task is held back, in case one turns up.
	idleWait = time.Second
)

// A Host takes the calls of the workers of all of an application's jobs.
type Host struct {
	server http.Server
	served sync.WaitGroup
	tls    atomic.Pointer[tls.Config]
	jobs   sync.Map // from a prefix to an open job's *attachment
}

type attachment struct {
	job  *Job
	link *am.Link
}

// Listen opens a port on the address of the master's node, and puts it in config.
func Listen(config *am.Config) (*Host, error) {
	name, _, err := net.SplitHostPort(config.NodeManager)
	if err != nil {
		return nil, fmt.Errorf("the address of the master's node: %w", err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(name, "0"))
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the job's tasks: %w", err)
	}
	config.Address = listener.Addr().String()

	h, mux := &Host{}, http.NewServeMux()
	mux.Handle("POST /sync", serve(h, answerReport))
	mux.Handle("POST /sources", serve(h, answerQuery))
	h.server.Handler, h.server.ReadTimeout = mux, time.Minute
	h.server.ErrorLog = log.New(io.Discard, "", 0) // It would tell of each worker that is stopped in mid-call.
	secured := tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if config := h.tls.Load(); config != nil {
			return config, nil
		}
		return nil, errors.New("no job is open yet")
	}})
	h.served.Go(func() { _ = h.server.Serve(secured) }) // It outlasts all failures but Close.
	return h, nil
}

// Close ends the workers' calls. They look for the next master.
func (h *Host) Close() {
	_ = h.server.Close() // The process is about to end.
	h.served.Wait()
}

// Open begins a job, or takes it up where an earlier attempt left it. Call it in a turn, and again
// in each attempt's first turn until the job is forgotten.
func (h *Host) Open(app *am.App, step Step) (*Job, error) {
	secret, ok := app.Get(secretKey)
	if !ok {
		secret = []byte(rand.Text())
		app.Put(secretKey, secret)
	}
	config, err := wire.TLS(string(secret))
	if err != nil {
		return nil, err
	}
	h.tls.Store(config)
	return open(app, step, string(secret), outside{
		do: func(work func(context.Context, nodeFinder) (then func())) {
			app.Go(func(ctx context.Context, link *am.Link) {
				if then := work(ctx, link); ctx.Err() == nil {
					_ = link.Do(ctx, then) // If this master has ended, the next one does the work again.
				}
			})
		},
		attach: func(job *Job) {
			app.Go(func(_ context.Context, link *am.Link) { h.jobs.Store(step.Prefix, &attachment{job, link}) })
		},
		detach: func() { h.jobs.Delete(step.Prefix) },
	})
}

func serve[Request, Reply any](h *Host, answer func(context.Context, *attachment, Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, requestBytes)).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if found, ok := h.jobs.Load(r.URL.Query().Get("job")); ok {
			if reply, err := answer(r.Context(), found.(*attachment), request); err == nil {
				_ = json.NewEncoder(w).Encode(reply) // A worker that gets no answer calls again.
				return
			}
		}
		http.Error(w, "this master does not run the job now", http.StatusServiceUnavailable)
	}
}

func answerReport(ctx context.Context, a *attachment, report wire.Report) (wire.Order, error) {
	var order wire.Order
	var work <-chan struct{}
	turn := func() { order, work = a.job.sync(report), a.job.newWork }
	if report.Result != nil {
		crashpoint.Reach("mapreduce.result.received")
	}
	if err := a.link.Do(ctx, turn); err != nil {
		return wire.Order{}, err // The turn may still be writing to order.
	}
	switch {
	case report.Result != nil:
		crashpoint.Reach("mapreduce.result.committed")
	case order.Run != report.Run:
		crashpoint.Reach("mapreduce.run.committed")
	case order == (wire.Order{}):
		select {
		case <-work:
		case <-time.After(idleWait):
		}
	}
	return order, nil
}

func answerQuery(ctx context.Context, a *attachment, query wire.Query) (wire.Sources, error) {
	crashpoint.Reach("mapreduce.shuffle.asked")
	var sources wire.Sources
	if err := a.link.Do(ctx, func() { sources = a.job.sources(query) }); err != nil {
		return wire.Sources{}, err
	}
	return sources, nil
}
