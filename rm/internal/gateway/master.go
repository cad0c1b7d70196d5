package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// What the scheduler counts.
const (
	countsMemory uint32 = iota
	countsVCores
)

// A master is one connection of an attempt's master.
type master struct {
	*Gateway
	id      ids.Attempt
	service pb.MasterServiceClient
	token   grpc.CallOption
	told    toldNodes
}

func (g *Gateway) newMaster(id ids.Attempt) *master {
	return &master{g, id, pb.NewMasterServiceClient(g.Leader), grpc.PerRPCCredentials(auth.TokenCredentials(g.masterToken(id))), toldNodes{}}
}

func (m *master) session() ipc.Session {
	methods := map[string]ipc.Method{
		"registerApplicationMaster": ipc.Handle(m.register),
		"allocate":                  ipc.Handle(m.allocate),
		"finishApplicationMaster":   ipc.Handle(m.finish),
	}
	for name, method := range methods {
		methods[name] = func(ctx context.Context, request ipc.Frame) (proto.Message, error) {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			reply, err := method(ctx, request)
			return reply, ipc.NoAttempt.For(codes.Aborted, err)
		}
	}
	return ipc.Session{Protocol: hadoop.MasterProtocol, Methods: methods}
}

func (m *master) register(ctx context.Context, request *hd.RegisterRequest) (*hd.RegisterResponse, error) {
	if len(request.GetPlacementConstraints()) > 0 {
		return nil, errors.New("placement constraints are not supported by Plyard in Hadoop's protocol")
	}
	announced := &pb.RegisterRequest{TrackingUrl: trackingURL(request.GetTrackingUrl())}
	if request.GetHost() != "" {
		announced.Address = net.JoinHostPort(request.GetHost(), strconv.Itoa(int(request.GetRpcPort())))
	}
	all, err := m.announce(ctx, announced)
	if err != nil {
		return nil, err
	}
	commit, kept := takeOver(m.id, all)
	if _, err := m.service.Commit(ctx, commit, m.token); err != nil {
		return nil, ipc.Standby.For(codes.FailedPrecondition, err) // An earlier try of this call got in between.
	}
	state, app, err := m.await(ctx, func(_ *fsm.State, app *fsm.App) bool { return app.Revision >= commit.GetRevision() })
	if err != nil {
		return nil, err
	}
	reply := &hd.RegisterResponse{Largest: largest(state, state.Queue(app.Queue())), Queue: string(app.Queue()), Counted: []uint32{countsMemory}}
	if state.Scheduling().GetCalculator() != pb.Calculator_CALCULATOR_MEMORY {
		reply.Counted = append(reply.Counted, countsVCores)
	}
	reply.EarlierContainers, reply.EarlierNodeTokens = m.hand(state, app, kept)
	return reply, nil
}

// trackingURL gives a scheme to a URL that lacks one, as YARN does.
func trackingURL(given string) string {
	if given == "" || strings.Contains(given, "://") {
		return given
	}
	return "http://" + given
}

// announce registers, and returns all that the application has.
func (m *master) announce(ctx context.Context, request *pb.RegisterRequest) (all *pb.RegisterResponse, err error) {
	err = m.Leader.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) error {
		all = &pb.RegisterResponse{}
		stream, err := pb.NewMasterServiceClient(cc).Register(ctx, request, m.token)
		for err == nil {
			var part *pb.RegisterResponse
			part, err = stream.Recv()
			proto.Merge(all, part)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return all, err
}

// track gives the attempt another tracking URL, if one is named.
func (m *master) track(ctx context.Context, url string) error {
	if url = trackingURL(url); url == "" {
		return nil
	}
	_, app, err := m.await(ctx, func(_ *fsm.State, app *fsm.App) bool { return app.Attempt().ID.Number() >= m.id.Number() })
	if err == nil && app.Attempt().State == pb.AttemptState_ATTEMPT_STATE_RUNNING && app.Attempt().TrackingURL != url {
		_, err = m.announce(ctx, &pb.RegisterRequest{Address: app.Attempt().Address, TrackingUrl: url})
	}
	return err
}

// await returns this replica's state once the application is there and as wanted.
func (m *master) await(ctx context.Context, wanted func(*fsm.State, *fsm.App) bool) (*fsm.State, *fsm.App, error) {
	changes := m.Machine.WatchApp(m.id.App())
	defer changes.Close()
	for {
		state := m.Machine.State()
		if app := state.App(m.id.App()); app != nil && wanted(state, app) {
			return state, app, nil
		}
		if changes.Wait(ctx) != nil {
			return nil, nil, ipc.Standby.Errorf("this replica has not caught up with what %s was told", m.id)
		}
	}
}

// hand returns containers as their master gets them, with a token for each of their nodes.
func (m *master) hand(state *fsm.State, app *fsm.App, containers []*pb.Container) (handed []*hd.Container, tokens []*hd.NodeToken) {
	var nodes []string
	for _, c := range containers {
		info, origin := nodeInfo(state, c.GetNode()), parseOrigin(c.GetLabel())
		id, node, size := hadoop.ContainerID(ids.Container(c.GetId())), nodeID(info), hadoop.Resource(c.GetResources())
		claim := &hd.ContainerClaim{Container: id, NodeAddress: info.GetHadoopAddress(), User: string(app.User), Resource: size}
		handed = append(handed, &hd.Container{
			Id: id, Node: node, NodeHttpAddress: info.GetMetricsAddress(), Resource: size,
			Priority: &hd.Priority{Value: origin.priority}, AllocationRequestId: &origin.request,
			// This token only names the container: its node goes by the grant.
			Token: hadoop.NewToken(hadoop.ContainerTokenKind, hadoop.Identifier(claim), nil, info.GetHadoopAddress()),
		})
		if !slices.Contains(nodes, c.GetNode()) {
			nodes = append(nodes, c.GetNode())
			identifier := hadoop.Identifier(&hd.MasterClaim{Attempt: hadoop.AttemptID(m.id), Node: node})
			password := hadoop.Password(m.nodeKey(ids.Node(c.GetNode())), identifier)
			tokens = append(tokens, &hd.NodeToken{Node: node, Token: hadoop.NewToken(hadoop.NodeTokenKind, identifier, password, info.GetHadoopAddress())})
		}
	}
	return handed, tokens
}

var finalStatuses = map[hd.FinalStatus]pb.FinalStatus{
	hd.FinalStatus_FINAL_STATUS_UNSPECIFIED: pb.FinalStatus_FINAL_STATUS_FAILED,
	hd.FinalStatus_FINAL_STATUS_SUCCEEDED:   pb.FinalStatus_FINAL_STATUS_SUCCEEDED,
	hd.FinalStatus_FINAL_STATUS_FAILED:      pb.FinalStatus_FINAL_STATUS_FAILED,
	hd.FinalStatus_FINAL_STATUS_KILLED:      pb.FinalStatus_FINAL_STATUS_KILLED,
	hd.FinalStatus_FINAL_STATUS_ENDED:       pb.FinalStatus_FINAL_STATUS_SUCCEEDED,
}

func (m *master) finish(ctx context.Context, request *hd.FinishRequest) (*hd.DoneResponse, error) {
	_ = m.track(ctx, request.GetTrackingUrl()) // It fails for a repeat, and a link is no reason to lose an outcome.
	_, err := m.service.Finish(ctx, &pb.FinishRequest{FinalStatus: finalStatuses[request.GetFinalStatus()], Diagnostics: request.GetDiagnostics()}, m.token)
	return &hd.DoneResponse{Done: true}, err
}
