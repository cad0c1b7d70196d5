package service

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// progressEvery is how often a watcher looks at the progress, which changes without the state.
const progressEvery = time.Second

type clients struct {
	pb.UnimplementedClientServiceServer
	Parts
	memo sharedMemo
	// moving lets each move be judged with the one before it in the state, so that two cannot pass a limit together.
	moving sync.Mutex
}

func appView(t *term.Term, state *fsm.State, app *fsm.App) *pb.Application {
	view := state.AppView(app)
	switch {
	case app.State == pb.ApplicationState_APPLICATION_STATE_FINISHED:
		view.Progress = new(1.0)
	case !app.State.Ended():
		view.Progress = t.Heard.Progress(app.Attempt().ID)
	}
	return view
}

// wholeAppView adds what would make a list too long.
func wholeAppView(t *term.Term, state *fsm.State, app *fsm.App) *pb.Application {
	view := appView(t, state, app)
	view.Steps = app.StepViews()
	return view
}

func readApp(ctx context.Context, id string) (*fsm.State, *fsm.App, error) {
	return read(ctx, func(state *fsm.State) (*fsm.App, error) { return access.App(state, id) })
}

func (c *clients) GetApplication(ctx context.Context, request *pb.GetApplicationRequest) (*pb.GetApplicationResponse, error) {
	state, app, err := readApp(ctx, request.GetApplicationId())
	if err != nil {
		return nil, err
	}
	return &pb.GetApplicationResponse{Application: wholeAppView(term.Of(ctx), state, app)}, nil
}

func (c *clients) ListApplications(request *pb.ListApplicationsRequest, stream pb.ClientService_ListApplicationsServer) error {
	t := term.Of(stream.Context())
	state, err := t.Read(stream.Context())
	if err != nil {
		return err
	}
	apps, err := selectApps(state, request)
	if err != nil {
		return err
	}
	return sendPages(apps,
		func(app *fsm.App) *pb.Application { return appView(t, state, app) },
		func(page []*pb.Application) error {
			return stream.Send(&pb.ListApplicationsResponse{Applications: page})
		})
}

func (c *clients) WatchApplication(request *pb.WatchApplicationRequest, stream pb.ClientService_WatchApplicationServer) error {
	ctx := stream.Context()
	_, app, err := readApp(ctx, request.GetApplicationId())
	if err != nil {
		return err
	}
	t, id := term.Of(ctx), app.ID
	watch := t.WatchApp
	if request.GetContainers() {
		watch = t.WatchContainers
	}
	changes := watch(id)
	defer changes.Close()
	progress := time.NewTicker(progressEvery)
	defer progress.Stop()

	var sent *pb.Application
	for {
		state, changed := t.TakeContainers(changes)
		if app, err = state.FindApp(id); err != nil {
			return err
		}
		containers := slices.Values(existing(state, changed))
		if sent == nil && request.GetContainers() {
			containers = state.Containers(id)
		}
		err := sendPages(containers, containerViews(t, state), func(page []*pb.Container) error {
			return stream.Send(&pb.WatchApplicationResponse{Containers: page})
		})
		if view := wholeAppView(t, state, app); err == nil && (len(changed) > 0 || !proto.Equal(view, sent)) {
			sent, err = view, stream.Send(&pb.WatchApplicationResponse{Application: view})
		}
		if err != nil || app.State.Ended() && (!request.GetContainers() || sent.GetLiveContainers() == 0) {
			return err
		}
		select {
		case <-changes.C:
		case <-progress.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// existing leaves out the containers that have been pruned.
func existing(state *fsm.State, list []ids.Container) (containers []*fsm.Container) {
	for _, id := range list {
		if c := state.Container(id); c != nil {
			containers = append(containers, c)
		}
	}
	return containers
}

func (c *clients) KillApplication(ctx context.Context, request *pb.KillApplicationRequest) (*pb.KillApplicationResponse, error) {
	app, err := term.Find(ctx, func(state *fsm.State) (*fsm.App, error) {
		return access.AdministeredApp(ctx, state, request.GetApplicationId())
	})
	if err != nil {
		return nil, err
	}
	why := "killed by " + auth.Caller(ctx).Name
	if request.GetReason() != "" {
		why += ": " + request.GetReason()
	}
	kill := &statev1.Kill{App: string(app.ID), Diagnostics: limits.Diagnostics(why)}
	state, err := propose(ctx, "", &statev1.Command{Operation: &statev1.Command_Kill{Kill: kill}})
	if err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.kill.committed")
	if app, err = state.FindApp(app.ID); err != nil {
		return nil, err
	}
	return &pb.KillApplicationResponse{Application: appView(term.Of(ctx), state, app)}, nil
}

func (c *clients) GetHistory(ctx context.Context, request *pb.GetHistoryRequest) (*pb.GetHistoryResponse, error) {
	state, app, err := readApp(ctx, request.GetApplicationId())
	if err != nil {
		return nil, err
	}
	return &pb.GetHistoryResponse{Entries: slices.Collect(state.History(app.ID))}, nil
}

func (c *clients) GetMasterToken(ctx context.Context, request *pb.GetMasterTokenRequest) (*pb.GetMasterTokenResponse, error) {
	state, app, err := read(ctx, func(state *fsm.State) (*fsm.App, error) {
		return access.OwnApp(ctx, state, request.GetApplicationId())
	})
	switch {
	case err != nil:
		return nil, err
	case app.Submission.GetUnmanaged() == nil:
		return nil, status.Errorf(codes.FailedPrecondition, "%s is not unmanaged: the cluster runs its master, and gives that the token", app.ID)
	case app.State.Ended():
		return nil, status.Errorf(codes.FailedPrecondition, "%s has ended, and an unmanaged application gets no second attempt", app.ID)
	}
	attempt := app.Attempt().ID
	return &pb.GetMasterTokenResponse{AttemptId: string(attempt), Token: c.Authority.Token(auth.RoleMaster, state.Epoch(), attempt)}, nil
}
