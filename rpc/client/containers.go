package client

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// Container reports one container.
func (c *Client) Container(ctx context.Context, id ids.Container) (*plyardv1.Container, error) {
	reply, err := c.apps.GetContainer(ctx, &plyardv1.GetContainerRequest{ContainerId: string(id)})
	return reply.GetContainer(), plain(err)
}

// Containers lists an application's live containers or, with all, the ended ones too. The oldest
// comes first.
func (c *Client) Containers(ctx context.Context, app ids.App, all bool) ([]*plyardv1.Container, error) {
	of := &plyardv1.ListContainersRequest_ApplicationId{ApplicationId: string(app)}
	return c.listContainers(ctx, &plyardv1.ListContainersRequest{Of: of, All: all})
}

// ContainersOn lists a node's live containers, oldest first.
func (c *Client) ContainersOn(ctx context.Context, node ids.Node) ([]*plyardv1.Container, error) {
	of := &plyardv1.ListContainersRequest_Node{Node: string(node)}
	return c.listContainers(ctx, &plyardv1.ListContainersRequest{Of: of})
}

func (c *Client) listContainers(ctx context.Context, request *plyardv1.ListContainersRequest) ([]*plyardv1.Container, error) {
	return collect(ctx, c, (*plyardv1.ListContainersResponse).GetContainers,
		func(ctx context.Context, cc grpc.ClientConnInterface) (plyardv1.ClientService_ListContainersClient, error) {
			return plyardv1.NewClientServiceClient(cc).ListContainers(ctx, request)
		})
}

// Signal sends a signal, named like TERM or SIGTERM, to a running container's process, and returns
// once it is delivered.
func (c *Client) Signal(ctx context.Context, id ids.Container, signal string) error {
	if _, err := validate.Signal(signal); err != nil {
		return invalid(err)
	}
	_, err := c.apps.SignalContainer(ctx,
		&plyardv1.SignalContainerRequest{RequestId: newRequestID(), ContainerId: string(id), Signal: signal})
	return plain(err)
}

// Resize changes a running container's memory and vcores, and returns it once its cgroup has
// followed. A zero amount stays as it is.
func (c *Client) Resize(ctx context.Context, id ids.Container, size *plyardv1.Resources) (*plyardv1.Container, error) {
	reply, err := c.apps.ResizeContainer(ctx,
		&plyardv1.ResizeContainerRequest{RequestId: newRequestID(), ContainerId: string(id), Resources: size})
	return reply.GetContainer(), plain(err)
}

func ended(c *plyardv1.Container) bool {
	return c.GetState() == plyardv1.ContainerState_CONTAINER_STATE_COMPLETED
}

// A taskKey is equal for the containers that run one task in turn. An application's masters count
// as one task, and any other container without a task is one by itself.
type taskKey struct {
	master    bool
	task      string
	container string
}

func taskOf(c *plyardv1.Container) taskKey {
	if c.GetMaster() || c.GetTask() != "" {
		return taskKey{master: c.GetMaster(), task: c.GetTask()}
	}
	return taskKey{container: c.GetId()}
}

// byTask groups containers by task, in the order in which the tasks first appear. Within a task they
// come in the order in which they ran. Ids do not give that order, as a master may run a retry in a
// container that it was granted early.
func byTask(containers []*plyardv1.Container) [][]*plyardv1.Container {
	var tasks [][]*plyardv1.Container
	index := map[taskKey]int{}
	for _, c := range containers {
		i, seen := index[taskOf(c)]
		if !seen {
			i, index[taskOf(c)], tasks = len(tasks), len(tasks), append(tasks, nil)
		}
		tasks[i] = append(tasks[i], c)
	}
	for _, runs := range tasks {
		slices.SortFunc(runs, compareRuns)
	}
	return tasks
}

func compareRuns(a, b *plyardv1.Container) int {
	switch {
	case ended(a) == ended(b):
		return cmp.Or(
			a.GetFinishTime().AsTime().Compare(b.GetFinishTime().AsTime()),
			ids.Container(a.GetId()).Compare(ids.Container(b.GetId())))
	case ended(a):
		return -1
	default:
		return 1
	}
}
