package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

const filesSecuredAtOnce = 16

func (c *clients) SubmitApplication(ctx context.Context, request *pb.SubmitApplicationRequest) (*pb.SubmitApplicationResponse, error) {
	if err := validate.Submission(request.GetSubmission()); err != nil {
		return nil, access.Invalid(err)
	}
	// The request id is also how the new application is found.
	requestID := ids.Request(cmp.Or(request.GetRequestId(), rand.Text()))
	var admitted *statev1.Submit
	app, err := term.Find(ctx, func(state *fsm.State) (earlier *fsm.App, err error) {
		earlier, admitted, err = steps.Admit(state, access.Person(ctx), requestID, request.GetSubmission())
		return earlier, err
	})
	if err == nil && app == nil {
		app, err = c.accept(ctx, requestID, admitted)
	}
	if err != nil {
		return nil, err
	}
	return &pb.SubmitApplicationResponse{ApplicationId: string(app.ID)}, nil
}

func (c *clients) MintApplicationId(ctx context.Context, request *pb.MintApplicationIdRequest) (*pb.MintApplicationIdResponse, error) { //nolint:revive // The name is generated.
	requestID := cmp.Or(request.GetRequestId(), rand.Text())
	state, err := propose(ctx, requestID, &statev1.Command{Operation: &statev1.Command_MintAppId{MintAppId: &statev1.MintAppId{}}})
	if err != nil {
		return nil, err
	}
	id := state.Minted(ids.User(access.Caller(ctx)), ids.Request(requestID))
	if id == "" {
		return nil, status.Errorf(codes.FailedPrecondition, "request id %q was used before, and no unused application id goes with it: choose a new one", requestID)
	}
	return &pb.MintApplicationIdResponse{ApplicationId: string(id)}, nil
}

func (c *clients) accept(ctx context.Context, requestID ids.Request, submit *statev1.Submit) (*fsm.App, error) {
	if err := c.Files.CheckRoom(ctx); err != nil {
		return nil, err
	}
	// A lease is committed before the bytes have spread, and its upload may have stopped there.
	secured, securing := errgroup.WithContext(ctx)
	secured.SetLimit(filesSecuredAtOnce)
	for _, f := range submit.GetSubmission().GetFiles() {
		secured.Go(func() error {
			err := c.Files.Secure(securing, ids.Digest(f.GetDigest()))
			if status.Code(err) == codes.NotFound {
				return fsm.NotStaged(f)
			}
			return err
		})
	}
	if err := secured.Wait(); err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.submit.staged")
	// Not sooner, or files that are slow to spread would keep everyone else out.
	leave, err := c.Intake.Enter(proto.Size(submit), time.Now())
	if err != nil {
		return nil, err
	}
	defer leave()
	state, err := propose(ctx, string(requestID), &statev1.Command{Operation: &statev1.Command_Submit{Submit: submit}})
	if err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.submit.committed")
	app := state.Submitted(ids.User(access.Caller(ctx)), requestID)
	if app == nil {
		return nil, status.Error(codes.NotFound, "the application was accepted, and has since ended and been pruned")
	}
	c.Logger.Info("accepted an application", "app", app.ID, "user", app.User, "queue", app.Queue())
	return app, nil
}
