package yarn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func attemptCommand() command {
	return command{
		names: []string{"applicationattempt"}, summary: "List, report and fail the runs of a master", native: "plyard app status",
		options: []option{
			{name: "list", arity: one, value: "APPLICATION", help: "list an application's attempts", run: (*call).listAttempts},
			{name: "status", arity: one, value: "ATTEMPT", help: "report an attempt", run: (*call).reportAttempt},
			{name: "fail", arity: one, value: "ATTEMPT", help: "kill an attempt's master, which counts as a crash", run: (*call).failAttempt},
		},
	}
}

func (c *call) listAttempts() error {
	id, err := parsed(c, "list", ids.ParseApp)
	if err != nil {
		return err
	}
	app, err := c.cluster.App(c.ctx, id)
	if err != nil {
		return err
	}
	c.linef("Total number of application attempts :%d", len(app.GetAttempts()))
	row := c.table(30, 20, 35, 35)
	row("ApplicationAttempt-Id", "State", "AM-Container-Id", "Tracking-URL")
	for _, a := range app.GetAttempts() {
		row(a.GetId(), pb.EnumName(a.GetState()), cmp.Or(a.GetContainerId(), notAvailable), trackingURL(a))
	}
	return nil
}

// attempt returns the attempt that an option names, and its application.
func (c *call) attempt(option string) (*pb.Attempt, *pb.Application, error) {
	id, err := parsed(c, option, ids.ParseAttempt)
	if err != nil {
		return nil, nil, err
	}
	app, err := c.cluster.App(c.ctx, id.App())
	if err != nil {
		return nil, nil, c.unless(err, "Application for AppAttempt with id '%s' doesn't exist in RM or Timeline Server.", id)
	}
	i := slices.IndexFunc(app.GetAttempts(), func(a *pb.Attempt) bool { return a.GetId() == string(id) })
	if i < 0 {
		c.linef("Application Attempt with id '%s' doesn't exist in RM or Timeline Server.", id)
		return nil, nil, ErrSaid
	}
	return app.GetAttempts()[i], app, nil
}

func (c *call) reportAttempt() error {
	attempt, app, err := c.attempt("status")
	if err != nil {
		return err
	}
	containers, err := c.containers(ids.App(app.GetId()), true)
	if err != nil {
		return err
	}
	host, port := masterAddress(attempt, containers)
	c.linef("Application Attempt Report : ")
	c.field("ApplicationAttempt-Id", attempt.GetId())
	c.field("State", pb.EnumName(attempt.GetState()))
	c.field("AMContainer", cmp.Or(attempt.GetContainerId(), notAvailable))
	c.field("Tracking-URL", trackingURL(attempt))
	c.field("RPC Port", port)
	c.field("AM Host", host)
	c.field("Diagnostics", attempt.GetDiagnostics())
	return nil
}

func (c *call) failAttempt() error {
	attempt, app, err := c.attempt("fail")
	if err != nil {
		return err
	}
	c.linef("Failing attempt %s of application %s", attempt.GetId(), app.GetId())
	switch {
	case attempt.GetFinishTime() != nil:
		return nil
	case attempt.GetContainerId() == "":
		return fmt.Errorf(`%s has no master in the cluster to kill: "yarn application -kill" ends its application`, attempt.GetId())
	default:
		return c.cluster.Signal(c.ctx, ids.Container(attempt.GetContainerId()), "KILL")
	}
}
