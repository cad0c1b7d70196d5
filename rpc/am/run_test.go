package am_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func startCluster(t *testing.T) *cluster {
	c := newCluster()
	t.Cleanup(c.stop)
	return c
}

// await waits until a condition on the cluster holds.
func (c *cluster) await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline, holds := time.Now().Add(time.Minute), false; ; time.Sleep(2 * time.Millisecond) {
		if c.with(func() { holds = condition() }); holds {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until ", what)
		}
	}
}

func (c *cluster) place(t *testing.T, node string) (container *pb.Container) {
	t.Helper()
	c.await(t, "the master asks", func() bool {
		container = c.grant(node)
		return container != nil
	})
	return container
}

func (c *cluster) awaitRunning(t *testing.T, container *pb.Container) {
	t.Helper()
	c.await(t, "the container runs", func() bool { return container.State == running })
}

// A process is a master that runs in the background.
type process struct {
	kill context.CancelFunc
	done chan struct{}
	err  error
}

func launch(t *testing.T, config am.Config, begin am.Begin) *process {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	p := &process{kill: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.err = am.Run(ctx, config, begin)
	}()
	t.Cleanup(func() { <-p.done })
	return p
}

func (p *process) wantEnd(t *testing.T, want error) {
	t.Helper()
	if <-p.done; !errors.Is(p.err, want) {
		t.Fatalf("Run returned %v, want %v", p.err, want)
	}
}

func jobOf(count int) am.Begin {
	return func(app *am.App) (am.Handler, error) { return newJob(app, tasks(count)) }
}

func TestEachTaskStartsOnceThoughRepliesToCommitsAreLost(t *testing.T) {
	c := startCluster(t)
	c.with(func() { c.autoExit, c.lostReplies = true, 3 })
	launch(t, c.config(), jobOf(200)).wantEnd(t, nil)
	c.await(t, "the job has succeeded with 200 starts", func() bool {
		return c.outcome.GetFinalStatus() == succeeded && c.starts == 200 && len(c.containers) == 200
	})
}

func TestAMasterFindsANewLeaderThroughItsNode(t *testing.T) {
	c := startCluster(t)
	master := launch(t, c.config(), jobOf(1))
	task := c.place(t, "node-1")
	c.awaitRunning(t, task)
	c.rm.Stop()
	c.with(func() { c.end(task, exit(0)) })
	c.startRM()
	master.wantEnd(t, nil)
}

func TestAStartReachesANodeThatCameBackElsewhere(t *testing.T) {
	c := startCluster(t)
	launch(t, c.config(), jobOf(1))
	c.nm.Stop()
	task := c.place(t, "node-1")
	c.await(t, "the task is assigned", func() bool { return task.Task != "" })
	c.startNM()
	c.awaitRunning(t, task)
}

func TestSilentNodesDoNotHoldUpOthers(t *testing.T) {
	c := startCluster(t)
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	launch(t, c.config(), jobOf(81))
	for i := range 80 {
		node := fmt.Sprint("silent-", i%10)
		c.with(func() { c.addresses[node] = silent.Addr().String() })
		c.place(t, node)
	}
	c.awaitRunning(t, c.place(t, "node-1"))
}

func TestASuccessorTakesOverAndItsPredecessorStops(t *testing.T) {
	c := startCluster(t)
	first := launch(t, c.config(), jobOf(2))
	kept := c.place(t, "node-1")
	c.awaitRunning(t, kept)
	c.with(func() { c.attempts++ })
	first.wantEnd(t, am.ErrAttemptOver)

	second := launch(t, c.config(), jobOf(2))
	added := c.place(t, "node-1")
	c.awaitRunning(t, added)
	c.with(func() {
		c.end(kept, exit(0))
		c.end(added, exit(0))
	})
	second.wantEnd(t, nil)
	c.await(t, "there were two starts in all", func() bool { return c.starts == 2 })
}

func TestAMasterBeginsAgainAfterARivalsCommit(t *testing.T) {
	c := startCluster(t)
	master := launch(t, c.config(), jobOf(1))
	c.await(t, "the master has committed", func() bool { return c.revision == 1 })
	c.with(func() { c.revision++ })
	c.awaitRunning(t, c.place(t, "node-1"))
	master.kill()
	master.wantEnd(t, context.Canceled)
}

func TestTimersAndJobsDirectARunningTask(t *testing.T) {
	c := startCluster(t)
	proceed, result := make(chan struct{}), make(chan error, 1)
	launch(t, c.config(), func(app *am.App) (am.Handler, error) {
		j, err := newJob(app, tasks(2))
		app.After(time.Millisecond, func() { app.Progress(0.5) })
		app.Go(func(ctx context.Context, link *am.Link) {
			select {
			case <-proceed:
			case <-ctx.Done():
				return
			}
			var task ids.Container
			result <- errors.Join(
				link.Do(ctx, func() { task, _ = j.Container(0) }),
				link.Signal(ctx, task, "USR1"),
				link.Resize(ctx, task, resources.Resources{MemoryMiB: 256}),
				link.Do(ctx, func() { j.Stop(0) }),
			)
			result <- link.Signal(ctx, "container_1_0001_01_000099", "USR1")
		})
		return j, err
	})
	task := c.place(t, "node-1")
	c.awaitRunning(t, task)
	close(proceed)
	if err := <-result; err != nil {
		t.Error(err)
	}
	c.with(func() {
		if task.StopCause != released || !slices.Equal(c.calls, []string{"USR1", "256MiB"}) {
			t.Errorf("once Do has returned, the task is %v after %v", task, c.calls)
		}
	})
	if err := <-result; err == nil || !strings.Contains(err.Error(), "does not hold it") {
		t.Errorf("a signal to an unknown container gave %v", err)
	}
	c.await(t, "a heartbeat has the progress", func() bool { return c.progress == 0.5 })
}

// A logFunc takes the lines of a log.
type logFunc func(line string)

func (f logFunc) Write(line []byte) (int, error) {
	f(string(line))
	return len(line), nil
}

func TestABlockedTurnHoldsBackTheHeartbeats(t *testing.T) {
	c := startCluster(t)
	noticed, notice := context.WithCancel(t.Context())
	defer notice()
	var waiting, blocked atomic.Bool
	config := c.config()
	config.DialOptions = []grpc.DialOption{grpc.WithUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			if method == pb.MasterService_Heartbeat_FullMethodName && blocked.Load() {
				t.Error("a heartbeat was sent during the blocked turn")
			}
			return invoke(ctx, method, request, reply, cc, opts...)
		})}
	config.Log = log.New(logFunc(func(line string) {
		if strings.Contains(line, "a turn is blocked") && waiting.Load() {
			blocked.Store(true)
			notice()
		}
	}), "", 0)
	launch(t, config, func(app *am.App) (am.Handler, error) {
		app.After(0, func() {
			waiting.Store(true)
			<-noticed.Done()
			waiting.Store(false)
			time.Sleep(50 * time.Millisecond) // gives a wrong heartbeat the time to show
			blocked.Store(false)
			app.Progress(0.5)
		})
		return newJob(app, tasks(1))
	})
	c.await(t, "the heartbeats have stopped and begun again", func() bool { return c.progress == 0.5 })
}

func TestAJobReadsTheHeadroomOfTheLastHeartbeat(t *testing.T) {
	c, links := startCluster(t), make(chan *am.Link, 1)
	launch(t, c.config(), func(app *am.App) (am.Handler, error) {
		app.Go(func(_ context.Context, link *am.Link) { links <- link })
		return newJob(app, tasks(1))
	})
	link := <-links
	c.await(t, "the master knows its headroom", func() bool {
		room, ok := link.Headroom()
		return ok && room.MemoryMiB == 768
	})
}

func TestATaskWaitsForItsMastersAddress(t *testing.T) {
	c := startCluster(t)
	config := c.config()
	t.Setenv(pb.EnvTaskToken, c.authority.Token(auth.RoleTask, 1, c.attempt()))
	t.Setenv(pb.EnvCACert, string(config.CACert))
	t.Setenv(pb.EnvNMAddress, config.NodeManager)
	found := make(chan string, 1)
	go func() { found <- fmt.Sprint(am.FindMaster(t.Context())) }()
	c.await(t, "the task has asked", func() bool { return len(c.calls) > 0 })
	config.Address = "master.test:7000"
	launch(t, config, jobOf(1))
	if got := <-found; got != "master.test:7000<nil>" {
		t.Errorf("FindMaster gave %s", got)
	}
}

func TestFromEnv(t *testing.T) {
	t.Setenv(pb.EnvMasterToken, "")
	if _, err := am.FromEnv(); err == nil || !strings.Contains(err.Error(), "PLYARD_MASTER_TOKEN is not set") {
		t.Errorf("outside a container: %v", err)
	}
	t.Setenv(pb.EnvMasterToken, "token")
	t.Setenv(pb.EnvCACert, "pem")
	t.Setenv(pb.EnvRMAddresses, "a:1, b:2,")
	if config, err := am.FromEnv(); err != nil || !slices.Equal(config.Replicas, []string{"a:1", "b:2"}) {
		t.Errorf("got %+v, %v", config, err)
	}
}
