// Package access narrows the table of roles to what one caller may touch: its own applications, its
// own attempt. Each function finds a record by the id in a request, as the caller may see it.
package access

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/admission"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
)

// Invalid marks an error, if there is one, as the fault of the request.
func Invalid(err error) error {
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return nil
}

// Caller returns the name under which the state knows who made a call.
func Caller(ctx context.Context) fsm.Caller {
	return CallerOf(auth.Caller(ctx))
}

// CallerOf returns the name under which the state knows an identity.
func CallerOf(id auth.Identity) fsm.Caller {
	if id.Attempt != "" {
		return fsm.Caller("attempt/" + id.Attempt)
	}
	return fsm.CallerOf(fsm.Role(id.Role), id.Name)
}

// App finds an application. Every user may see every application's report.
func App(state *fsm.State, id string) (*fsm.App, error) {
	parsed, err := ids.ParseApp(id)
	if err != nil {
		return nil, Invalid(err)
	}
	return state.FindApp(parsed)
}

// Container finds a container. Every user may see every container's report.
func Container(state *fsm.State, id string) (*fsm.Container, error) {
	parsed, err := ids.ParseContainer(id)
	if err != nil {
		return nil, Invalid(err)
	}
	return state.FindContainer(parsed)
}

// OwnApp finds an application that the caller may act on and whose logs and files it may read.
func OwnApp(ctx context.Context, state *fsm.State, id string) (*fsm.App, error) {
	app, err := App(state, id)
	if err != nil {
		return nil, err
	}
	return app, mayActOn(ctx, state, app)
}

// Person returns the caller as queues' ACLs see them.
func Person(ctx context.Context) admission.Person {
	caller := auth.Caller(ctx)
	return admission.Person{User: ids.User(caller.Name), Groups: caller.Groups, Admin: caller.Role == auth.RoleAdmin}
}

// AdministeredApp finds an application that the caller may kill, move or give another priority:
// their own, or one in a queue that they administer. That opens neither its files nor its token.
func AdministeredApp(ctx context.Context, state *fsm.State, id string) (*fsm.App, error) {
	app, err := App(state, id)
	if who := Person(ctx); err == nil && who.User != app.User && !admission.Administers(state, who, app.Queue()) {
		return nil, status.Errorf(codes.PermissionDenied, "%s belongs to %s: only its owner or an admin may do this, or one who administers queue %s, and you are %s",
			app.ID, app.User, app.Queue(), auth.Caller(ctx))
	}
	return app, err
}

// OwnContainer finds a container of an application that the caller may act on.
func OwnContainer(ctx context.Context, state *fsm.State, id string) (*fsm.Container, error) {
	c, err := Container(state, id)
	if err != nil {
		return nil, err
	}
	return c, mayActOn(ctx, state, state.App(c.App))
}

func mayActOn(ctx context.Context, state *fsm.State, app *fsm.App) error {
	caller := auth.Caller(ctx)
	switch {
	case caller.Role == auth.RoleAdmin, caller.Role == auth.RoleUser && ids.User(caller.Name) == app.User:
		return nil
	case caller.Role == auth.RoleMaster && caller.Attempt.App() == app.ID:
		_, err := Master(ctx, state)
		return err
	}
	return status.Errorf(codes.PermissionDenied, "%s belongs to %s: only its owner or an admin may do this, and you are %s", app.ID, app.User, caller)
}

// Attempt returns the attempt in the calling master's token, if that is of the current epoch.
func Attempt(ctx context.Context, state *fsm.State) (ids.Attempt, error) {
	caller := auth.Caller(ctx)
	if caller.Epoch != state.Epoch() {
		return "", status.Errorf(codes.Aborted, "attempt %s is from epoch %d, and the cluster is in epoch %d", caller.Attempt, caller.Epoch, state.Epoch())
	}
	return caller.Attempt, nil
}

// Master returns the application of the calling master, if its attempt is the live one.
func Master(ctx context.Context, state *fsm.State) (*fsm.App, error) {
	attempt, err := Attempt(ctx, state)
	if err != nil {
		return nil, err
	}
	return state.LiveAttempt(attempt)
}
