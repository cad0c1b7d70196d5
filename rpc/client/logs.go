package client

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// storedReaders is how many ended containers' logs are read at a time while an application runs.
const storedReaders = 8

var logStreams = []plyardv1.LogStream{plyardv1.LogStream_LOG_STREAM_STDOUT, plyardv1.LogStream_LOG_STREAM_STDERR}

// LogOptions say what [Client.Logs] reads.
type LogOptions struct {
	// Follow reads on until the application and all of its containers have ended.
	Follow bool
	// Masters includes the logs of the application's masters.
	Masters bool
	// SkipMasterExit ends a following without Masters as soon as the application and its tasks have ended.
	// The last report may then show a master that is still on its way out.
	SkipMasterExit bool
	// NoTasks leaves out those of all other containers.
	NoTasks bool
	// OnChange, if set, is told of the application and its containers, masters too, and then of each
	// change with the containers that it touched. A container's end is told once, and may come
	// before the last of its logs. OnChange and the sink never run at the same time.
	OnChange func(*plyardv1.Application, []*plyardv1.Container)
}

// A LogChunk is a piece of one of a container's logs. It may begin and end in the middle of a line.
type LogChunk struct {
	// Container is as it was when the reading of its logs began. It must not be changed.
	Container *plyardv1.Container
	Stream    plyardv1.LogStream
	Data      []byte
	// Dropped counts the bytes before Data that the log's size cap dropped.
	Dropped int64
	// End marks the last chunk of this log, which has no data. Every log has one, an empty log too.
	End bool
	// Lost, on the last chunk, says why the rest of the log cannot be read.
	Lost string
}

// Logs hands the standard output and error of an application's containers to sink, one chunk at a
// time, with nothing dropped or doubled by a failover. A task's containers come one after another,
// in the order in which they ran. Different tasks are mixed only while a running application is
// followed. A log that is lost is reported in its last chunk, and an error of sink ends the call.
//
// With Follow, once it has reached a leader, it outlasts any outage until ctx ends.
func (c *Client) Logs(ctx context.Context, app ids.App, options LogOptions, sink func(LogChunk) error) error {
	group, ctx := errgroup.WithContext(ctx)
	r := &logReader{
		client: c, options: options, sink: sink, group: group,
		slots:   make(chan struct{}, storedReaders),
		seen:    map[string]plyardv1.ContainerState{},
		waiting: map[taskKey][]*plyardv1.Container{},
	}
	first := true
	group.Go(func() error {
		return c.watch(ctx, app, true, func(app *plyardv1.Application, changed []*plyardv1.Container) error {
			begun := r.note(app, changed)
			over := first && app.GetState().Ended() && !slices.ContainsFunc(changed, func(c *plyardv1.Container) bool { return !ended(c) })
			first = false
			if options.Follow && !over {
				if err := r.start(ctx, begun); err != nil || !r.onlyMastersLeft(app) {
					return err
				}
				return errEnough
			}
			for _, container := range begun {
				if err := r.read(ctx, container); err != nil {
					return err
				}
			}
			return errEnough
		})
	})
	return group.Wait()
}

// A logReader is one call of Logs.
type logReader struct {
	client  *Client
	options LogOptions
	group   *errgroup.Group
	slots   chan struct{}                      // one is held for each ended container that is being read
	seen    map[string]plyardv1.ContainerState // by id; only the watch uses it
	masters uint64                             // that are live, by the same

	speaking sync.Mutex // held while the caller's functions run
	sink     func(LogChunk) error
	refused  error

	mu      sync.Mutex
	waiting map[taskKey][]*plyardv1.Container // has a key for each task that is being read
}

// note tells the caller what has changed, and returns the containers that have logs for the first
// time, in the order to read them. A container gets its task before it starts.
func (r *logReader) note(app *plyardv1.Application, changed []*plyardv1.Container) []*plyardv1.Container {
	var news, begun []*plyardv1.Container
	for _, c := range changed {
		before := r.seen[c.GetId()]
		if before == plyardv1.ContainerState_CONTAINER_STATE_COMPLETED {
			continue
		}
		r.seen[c.GetId()] = max(before, c.GetState())
		if isNew := before == plyardv1.ContainerState_CONTAINER_STATE_UNSPECIFIED; c.GetMaster() && isNew && !ended(c) {
			r.masters++
		} else if c.GetMaster() && !isNew && ended(c) {
			r.masters--
		}
		news = append(news, c)
		const running = plyardv1.ContainerState_CONTAINER_STATE_RUNNING
		if before < running && c.GetState() >= running && (c.GetMaster() && r.options.Masters || !c.GetMaster() && !r.options.NoTasks) {
			begun = append(begun, c)
		}
	}
	if r.options.OnChange != nil {
		r.speaking.Lock()
		defer r.speaking.Unlock()
		r.options.OnChange(app, news)
	}
	return slices.Concat(byTask(begun)...)
}

func (r *logReader) onlyMastersLeft(app *plyardv1.Application) bool {
	return r.options.SkipMasterExit && !r.options.Masters && app.GetState().Ended() && app.GetLiveContainers() == r.masters
}

// start has each container read as soon as its task's earlier ones are.
func (r *logReader) start(ctx context.Context, containers []*plyardv1.Container) error {
	for _, c := range containers {
		if r.queue(c) {
			continue
		}
		// Waiting here holds the watch back, so a backlog costs no goroutine and no stream.
		if err := r.acquire(ctx, c); err != nil {
			return err
		}
		r.group.Go(func() error { return r.readTask(ctx, c) })
	}
	return nil
}

// queue reports whether c has to wait for another container of its task.
func (r *logReader) queue(c *plyardv1.Container) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	queue, busy := r.waiting[taskOf(c)]
	if busy {
		queue = append(queue, c)
	}
	r.waiting[taskOf(c)] = queue
	return busy
}

// next returns the container that waits for c, or nil.
func (r *logReader) next(c *plyardv1.Container) *plyardv1.Container {
	r.mu.Lock()
	defer r.mu.Unlock()
	queue := r.waiting[taskOf(c)]
	if len(queue) == 0 {
		delete(r.waiting, taskOf(c))
		return nil
	}
	r.waiting[taskOf(c)] = queue[1:]
	return queue[0]
}

// acquire takes a slot for an ended container. A live one needs none, as it could hold it for ever.
func (r *logReader) acquire(ctx context.Context, c *plyardv1.Container) error {
	if !ended(c) {
		return nil
	}
	select {
	case r.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return plain(status.FromContextError(ctx.Err()).Err())
	}
}

// readTask reads c, for which acquire has been called, and then those that wait for it.
func (r *logReader) readTask(ctx context.Context, c *plyardv1.Container) error {
	for {
		if err := r.read(ctx, c); err != nil {
			return err
		}
		if ended(c) {
			<-r.slots
		}
		if c = r.next(c); c == nil {
			return nil
		}
		if err := r.acquire(ctx, c); err != nil {
			return err
		}
	}
}

// read delivers both logs of a container: side by side if they are still growing.
func (r *logReader) read(ctx context.Context, c *plyardv1.Container) error {
	group, ctx := errgroup.WithContext(ctx)
	if ended(c) || !r.options.Follow {
		group.SetLimit(1)
	}
	for _, stream := range logStreams {
		group.Go(func() error { return r.readStream(ctx, c, stream) })
	}
	return group.Wait()
}

func (r *logReader) readStream(ctx context.Context, c *plyardv1.Container, stream plyardv1.LogStream) error {
	last := LogChunk{Container: c, Stream: stream, End: true}
	if knownEmpty(c, stream) {
		return r.deliver(last)
	}
	id := ids.Container(c.GetId())
	// Following a log that has ended makes the leader keep its reader through an outage of the file store.
	cursor := logCursor{container: id, stream: stream, follow: r.options.Follow, outlast: r.options.Follow}
	var refused error
	err := r.client.readLog(ctx, cursor, func(data []byte, dropped int64) error {
		refused = r.deliver(LogChunk{Container: c, Stream: stream, Data: data, Dropped: dropped})
		return refused
	})
	if err != nil {
		if refused != nil || !r.onlyThisLog(ctx, id, err) {
			return err
		}
		last.Lost = err.Error()
	}
	return r.deliver(last)
}

// onlyThisLog reports whether the other logs are worth reading after err.
func (r *logReader) onlyThisLog(ctx context.Context, id ids.Container, err error) bool {
	if gaveUp(err) {
		_, err := r.client.App(ctx, id.App()) // if there is a leader, it is the node that is away
		return err == nil
	}
	return status.Code(err) == codes.DataLoss || status.Code(err) == codes.NotFound
}

// knownEmpty is false for a log that may be absent because it was lost: the leader says which it is.
func knownEmpty(c *plyardv1.Container, stream plyardv1.LogStream) bool {
	results := c.GetResults()
	mayBeLost := results == nil || results.Lacks(stream.Part())
	return ended(c) && results.File(stream.Part()) == nil && (c.GetEnding().GetNeverRan() || !mayBeLost)
}

// deliver calls the sink, unless that has failed before.
func (r *logReader) deliver(chunk LogChunk) error {
	r.speaking.Lock()
	defer r.speaking.Unlock()
	if r.refused == nil {
		r.refused = r.sink(chunk)
	}
	return r.refused
}
