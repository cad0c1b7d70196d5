// Package service answers the gRPC calls of users, admins, masters and nodes. A handler runs under
// the term that the gate let it in with. It checks its request, proposes a command or reads the
// state, and keeps nothing that the next leader would miss.
package service

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/dialer"
	"github.com/plyard/plyard/rm/internal/files"
	"github.com/plyard/plyard/rm/internal/gate"
	"github.com/plyard/plyard/rm/internal/machine"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/auth"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// Parts are what the services use of their replica.
type Parts struct {
	Log       *replica.Replica[error]
	Machine   *machine.Machine
	Files     *files.Store
	Intake    *gate.Intake
	Dialer    *dialer.Dialer
	Authority *auth.Authority
	Scheduler scheduler.Scheduler
	Logger    *slog.Logger

	// How long new certificates are valid.
	DaemonLifetime, UserLifetime time.Duration
}

// Register adds the services to a server, which must have the gate's interceptors.
func Register(server grpc.ServiceRegistrar, parts Parts) {
	signer := newSigner(parts.Authority)
	pb.RegisterClientServiceServer(server, &clients{Parts: parts})
	pb.RegisterAdminServiceServer(server, &admins{Parts: parts})
	pb.RegisterIdentityServiceServer(server, &identities{Parts: parts})
	pb.RegisterMasterServiceServer(server, &masters{Parts: parts, signer: signer})
	pb.RegisterNodeServiceServer(server, &nodes{Parts: parts, signer: signer})
	pb.RegisterPeerServiceServer(server, &peers{Parts: parts})
}

// propose commits a command on behalf of the caller. With a request id it takes effect once.
func propose(ctx context.Context, requestID string, cmd *statev1.Command) (*fsm.State, error) {
	if err := validate.Name("the request id", requestID); err != nil {
		return nil, access.Invalid(err)
	}
	cmd.Caller, cmd.RequestId = string(access.Caller(ctx)), requestID
	return term.Of(ctx).Propose(ctx, cmd)
}

// read asks a question of a state that holds everything committed before the call.
func read[T any](ctx context.Context, ask func(*fsm.State) (T, error)) (state *fsm.State, answer T, err error) {
	if state, err = term.Of(ctx).Read(ctx); err == nil {
		answer, err = ask(state)
	}
	return state, answer, err
}

// sendPages sends the views of records, as many to a message as fit a page. It sends no empty page.
func sendPages[R any, V proto.Message](records iter.Seq[R], view func(R) V, send func([]V) error) error {
	for page := range steps.Pages(records, view) {
		if err := send(page); err != nil {
			return err
		}
	}
	return nil
}

func same[T any](value T) T { return value }
