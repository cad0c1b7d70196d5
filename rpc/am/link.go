package am

import (
	"context"
	"crypto/rand"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
	"github.com/plyard/plyard/rpc/wait"
)

// A Link connects a job of [App.Go] to its master. It is safe for concurrent use. Its methods
// block, so a turn must not call them.
type Link struct{ loop *loop }

// Do runs f as a turn, and returns once that turn is committed. An error means that ctx or the
// master has ended, and f may or may not have taken effect.
func (k *Link) Do(ctx context.Context, f func()) error {
	committed := make(chan struct{})
	turn := func() {
		f()
		k.loop.core.app.Go(func(context.Context, *Link) { close(committed) })
	}
	if k.loop.post(func() { k.loop.core.Wake(turn) }) {
		select {
		case <-committed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-k.loop.ctx.Done():
		}
	}
	return k.loop.ctx.Err()
}

// Headroom returns how much more the application could hold, as of the last heartbeat: the least that
// its user's limit, its queues' maxima and the cluster's free room leave. ok is false before the first.
func (k *Link) Headroom() (room resources.Resources, ok bool) {
	told := k.loop.headroom.Load()
	return resources.FromProto(told), told != nil
}

// Signal delivers a signal such as "TERM" or "USR1" to a running container, once. It waits for a
// node that cannot be reached, until the container ends. The signal can arrive twice if the
// NodeManager dies between delivering it and answering.
func (k *Link) Signal(ctx context.Context, id ids.Container, signal string) error {
	request := &plyardv1.DeliverSignalRequest{RequestId: rand.Text(), ContainerId: string(id), Signal: signal}
	for tries := 1; ; tries++ {
		to, err := k.find(id, tries > triesBeforeLocating)
		if err == nil {
			err = k.loop.nodes.call(ctx, to, func(ctx context.Context, node plyardv1.ContainerServiceClient) error {
				_, err := node.DeliverSignal(ctx, request)
				return err
			})
		}
		if err == nil {
			return nil
		}
		if unreachable(err) {
			err = wait.Sleep(ctx, pause(tries))
		}
		if err != nil {
			return k.failed("signal "+string(id), err)
		}
	}
}

// find returns where a container's node was last known to be.
func (k *Link) find(id ids.Container, doubt bool) (endpoint, error) {
	found := make(chan endpoint, 1)
	l := k.loop
	posted := l.post(func() {
		defer close(found)
		if c := l.core.app.containers[id]; c != nil {
			found <- endpoint{c.Node, l.core.node(c.Node).address}
			if doubt {
				l.locate()
			}
		}
	})
	if !posted {
		return endpoint{}, l.ctx.Err()
	}
	to, held := <-found
	if !held {
		return endpoint{}, fmt.Errorf("%s does not hold it", l.core.app.attempt.App())
	}
	return to, nil
}

// Resize changes a running container's memory and vcores, and returns once its cgroup has
// followed. A zero amount stays as it is.
func (k *Link) Resize(ctx context.Context, id ids.Container, size resources.Resources) error {
	request := &plyardv1.ResizeContainerRequest{RequestId: rand.Text(), ContainerId: string(id), Resources: size.Proto()}
	if _, err := plyardv1.NewClientServiceClient(k.loop.leader).ResizeContainer(ctx, request); err != nil {
		return k.failed("resize "+string(id), err)
	}
	return nil
}

// Node returns a node as the leader sees it: its address, its rack, and whether it is lost. It fails
// with NOT_FOUND if the cluster has no such node.
func (k *Link) Node(ctx context.Context, name ids.Node) (*plyardv1.Node, error) {
	reply, err := plyardv1.NewClientServiceClient(k.loop.leader).GetNode(ctx, &plyardv1.GetNodeRequest{Name: string(name)})
	if err != nil {
		return nil, k.failed("look up "+string(name), err)
	}
	return reply.GetNode(), nil
}

// failed also ends the master if err says that its attempt is over.
func (k *Link) failed(what string, err error) error {
	if status.Code(err) == codes.Aborted {
		k.loop.fail(what, err)
	}
	return callError(what, err)
}
