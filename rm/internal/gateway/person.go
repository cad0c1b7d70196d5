package gateway

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
)

// A person is one connection of a user's Hadoop client.
type person struct {
	*Gateway
	claim   *hd.UserClaim
	cluster *client.Client // Its certificate says what the token says, and never leaves this process.
}

// newPerson takes the identifier of a token that has been proved.
func (g *Gateway) newPerson(identifier []byte) (*person, error) {
	p := &person{Gateway: g, claim: &hd.UserClaim{}}
	if err := proto.Unmarshal(identifier, p.claim); err != nil {
		return nil, err
	}
	if err := p.checkExpiry(); err != nil {
		return nil, err
	}
	who := auth.Identity{Role: auth.RoleUser, Name: p.claim.GetUser(), Groups: p.claim.GetGroups(), Generation: p.claim.GetGeneration()}
	if p.claim.GetAdmin() {
		who.Role = auth.RoleAdmin
	}
	// The certificate outlasts the token, so that the user is told of the token.
	credentials, err := g.Authority.Issue(who, time.Now(), time.Until(p.expiry())+time.Hour)
	if err != nil {
		return nil, err
	}
	addresses := g.Leader.Replicas()
	for r := range g.Machine.State().Replicas() {
		addresses = append(addresses, r.GetAddress())
	}
	p.cluster, err = client.New(client.NewConfig(addresses, credentials), client.WithGiveUpAfter(patience))
	return p, err
}

func (p *person) expiry() time.Time { return time.UnixMilli(p.claim.GetExpiry()) }

func (p *person) checkExpiry() error {
	if time.Now().After(p.expiry()) {
		return ipc.BadToken.Errorf(`the token of %s expired at %s: get a new one from "plyard hadoop", with a longer --ttl if need be`,
			p.claim.GetUser(), p.expiry().UTC().Format(time.RFC3339))
	}
	return nil
}

func (p *person) session() ipc.Session {
	return ipc.Session{Protocol: hadoop.ClientProtocol, User: p.claim.GetUser(), Check: p.checkExpiry, Close: func() { p.cluster.Close() }, Methods: map[string]ipc.Method{
		"getNewApplication":           ipc.Handle(p.newApp),
		"submitApplication":           ipc.Handle(p.submit),
		"getApplicationReport":        missing(ipc.NoApp, ipc.Handle(p.app)),
		"getApplications":             ipc.Handle(p.apps),
		"forceKillApplication":        missing(ipc.NoApp, ipc.Handle(p.kill)),
		"moveApplicationAcrossQueues": ipc.Handle(p.move),
		"updateApplicationPriority":   missing(ipc.NoApp, ipc.Handle(p.setPriority)),
		"getApplicationAttemptReport": missing(ipc.NoApp, ipc.Handle(p.attempt)),
		"getApplicationAttempts":      missing(ipc.NoApp, ipc.Handle(p.attempts)),
		"getContainerReport":          missing(ipc.NoContainer, ipc.Handle(p.container)),
		"getContainers":               missing(ipc.NoApp, ipc.Handle(p.containers)),
		"signalToContainer":           missing(ipc.NoContainer, ipc.Handle(p.signal)),
		"getClusterMetrics":           ipc.Handle(p.metrics),
		"getClusterNodes":             ipc.Handle(p.nodes),
		"getQueueInfo":                ipc.Handle(p.queue),
	}}
}

// missing gives a method the exception by which it says that its subject does not exist.
func missing(class ipc.Class, method ipc.Method) ipc.Method {
	return func(ctx context.Context, request ipc.Frame) (proto.Message, error) {
		reply, err := method(ctx, request)
		return reply, class.For(codes.NotFound, err)
	}
}
