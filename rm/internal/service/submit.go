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
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/admission"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
	"github.com/plyard/plyard/rpc/validate"
)

// What a submission gets where it is silent. They are stored with it, so a later change to them
// leaves accepted applications as they are.
const (
	defaultMemoryMiB     = 512
	builtinMasterMiB     = 128
	defaultMaxAttempts   = 5
	defaultAttemptWindow = 10 * time.Minute
)

const filesSecuredAtOnce = 16

func (c *clients) SubmitApplication(ctx context.Context, request *pb.SubmitApplicationRequest) (*pb.SubmitApplicationResponse, error) {
	if err := validate.Submission(request.GetSubmission()); err != nil {
		return nil, access.Invalid(err)
	}
	// The request id is also how the new application is found.
	user, requestID := ids.User(access.Caller(ctx)), ids.Request(cmp.Or(request.GetRequestId(), rand.Text()))
	submission := withDefaults(request.GetSubmission())
	var admitted *statev1.Submit
	app, err := term.Find(ctx, func(state *fsm.State) (_ *fsm.App, err error) {
		if earlier := state.Submitted(user, requestID); earlier != nil {
			return earlier, earlier.Repeats(submission)
		}
		var leaf *fsm.Queue
		if admitted, leaf, err = admission.Submit(state, access.Person(ctx), submission); err != nil {
			return nil, err
		}
		return nil, cmp.Or(access.Invalid(checkSizes(state, leaf, submission)), checkStaged(state, user, submission))
	})
	if err == nil && app == nil {
		app, err = c.accept(ctx, requestID, admitted)
	}
	if err != nil {
		return nil, err
	}
	return &pb.SubmitApplicationResponse{ApplicationId: string(app.ID)}, nil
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
				return notStaged(f)
			}
			return err
		})
	}
	if err := secured.Wait(); err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.submit.staged")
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

func withDefaults(given *pb.Submission) *pb.Submission {
	s := proto.CloneOf(given)
	s.MaxAttempts = cmp.Or(s.GetMaxAttempts(), defaultMaxAttempts)
	s.AttemptWindow = durationpb.New(cmp.Or(s.GetAttemptWindow().AsDuration(), defaultAttemptWindow))
	switch master := s.GetMaster().(type) {
	case *pb.Submission_Shell:
		master.Shell.Tasks = cmp.Or(master.Shell.GetTasks(), 1)
		master.Shell.Resources = sized(master.Shell.GetResources(), defaultMemoryMiB, 1)
		s.MasterResources = sized(s.GetMasterResources(), builtinMasterMiB, 0)
	case *pb.Submission_Unmanaged:
		s.MaxAttempts, s.MasterResources = 1, nil
	default:
		s.MasterResources = sized(s.GetMasterResources(), defaultMemoryMiB, 1)
	}
	return s
}

func sized(given *pb.Resources, memoryMiB, vcores int64) *pb.Resources {
	return &pb.Resources{MemoryMib: cmp.Or(given.GetMemoryMib(), memoryMiB), Vcores: cmp.Or(given.GetVcores(), vcores), Named: given.GetNamed()}
}

func checkSizes(state *fsm.State, leaf *fsm.Queue, s *pb.Submission) error {
	if s.GetUnmanaged() != nil {
		return nil
	}
	master, task := state.Round(leaf, resources.FromProto(s.GetMasterResources())), state.Round(leaf, resources.FromProto(s.GetShell().GetResources()))
	if err := scheduler.CheckSize(state, "a master", master); err != nil || s.GetShell() == nil {
		return err
	}
	return cmp.Or(scheduler.CheckSize(state, "a task", task), scheduler.CheckPair(state, master, task))
}

func checkStaged(state *fsm.State, user ids.User, s *pb.Submission) error {
	for _, f := range s.GetFiles() {
		if !state.Leased(ids.Digest(f.GetDigest()), f.GetSizeBytes(), fsm.Caller(user)) {
			return notStaged(f)
		}
	}
	return nil
}

func notStaged(f *pb.File) error {
	return status.Errorf(codes.FailedPrecondition, "file %q is not staged, or was staged too long ago: upload it again", f.GetName())
}
