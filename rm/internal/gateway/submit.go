package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// YARN's defaults, which its masters count on.
const (
	defaultAttempts = 2
	defaultType     = "YARN"
	// A JVM may pause for minutes. A master that dies is noticed at once, by its node.
	masterTimeout = 10 * time.Minute
	forever       = 10 * 365 * 24 * time.Hour
)

// lifetime is the one kind of timeout that YARN has.
const lifetime = 1

func (p *person) newApp(ctx context.Context, _ *hd.Empty) (*hd.NewAppResponse, error) {
	id, err := p.cluster.MintAppID(ctx)
	if err != nil {
		return nil, err
	}
	size := largest(p.Machine.State(), nil)
	if size.GetMemoryMib() == 0 {
		return nil, errors.New("no node serves Hadoop's protocol: start the nodes with --hadoop-port")
	}
	return &hd.NewAppResponse{App: hadoop.AppID(id), Largest: size}, nil
}

// largest returns the most of each resource that a container can have, in a queue or in any.
func largest(state *fsm.State, leaf *fsm.Queue) *hd.Resource {
	var size resources.Resources
	for n := range state.Nodes() {
		if n.Info.GetHadoopAddress() != "" {
			size = size.Max(n.Capacity)
		}
	}
	if leaf != nil {
		for kind, most := range leaf.Spec.GetMaxContainer() {
			size = size.Set(kind, min(size.Of(kind), most))
		}
	}
	return hadoop.Resource(size.Proto())
}

func (p *person) submit(ctx context.Context, request *hd.SubmitRequest) (*hd.Empty, error) {
	submission, err := submissionOf(request.GetSubmission(), p.endpoints())
	if err != nil {
		return nil, err
	}
	_, err = p.cluster.Submit(ctx, submission, client.WithRequestID(ids.Request("hadoop-"+submission.GetId())))
	if status.Code(err) == codes.AlreadyExists { // A repeat, which differs if the replicas have changed.
		err = nil
	}
	return &hd.Empty{}, err
}

func submissionOf(given *hd.Submission, replicas []*hd.Endpoint) (*pb.Submission, error) {
	if given.GetReservation() != nil {
		return nil, errors.New("reservations are not supported by Plyard")
	}
	s := &pb.Submission{
		Id:                string(hadoop.App(given.GetApp())),
		Name:              given.GetName(),
		Type:              cmp.Or(given.GetType(), defaultType),
		Tags:              given.GetTags(),
		Priority:          given.GetPriority().GetValue(),
		MasterResources:   hadoop.Resources(given.GetResource()),
		MasterConstraint:  hadoop.OnHadoopNodes,
		MaxAttempts:       uint32(cmp.Or(max(given.GetMaxAttempts(), 0), defaultAttempts)),
		AttemptWindow:     span(cmp.Or(max(given.GetAttemptWindowMilliseconds(), 0), forever.Milliseconds()), time.Millisecond),
		Timeout:           span(given.GetTimeouts()[lifetime], time.Second),
		MasterTimeout:     durationpb.New(masterTimeout),
		DiscardContainers: !given.GetKeepContainers(),
		NodeLabel:         label(given.GetNodeLabel()),
	}
	if given.GetQueue() != "default" { // Clients send that word when the user has named none.
		s.Queue = given.GetQueue()
	}
	for _, request := range given.GetMasterRequests() {
		if request.GetPlace() == anywhere {
			s.MasterResources, s.MasterNodeLabel = hadoop.Resources(request.GetResource()), label(request.GetNodeLabel())
		}
	}
	if given.GetUnmanaged() {
		s.Master = &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}
		return s, nil
	}
	command, err := hadoop.Command(given.GetMaster(), replicas)
	s.Master = &pb.Submission_Command{Command: command}
	return s, err
}

func span(n int64, unit time.Duration) *durationpb.Duration {
	if n <= 0 {
		return nil
	}
	return durationpb.New(time.Duration(min(n, int64(forever/unit))) * unit)
}

// label leaves the choice to the application or its queue, unless a label is named.
func label(name string) *string {
	if name == "" {
		return nil
	}
	return &name
}
