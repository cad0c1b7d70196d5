package yarn

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func applicationCommand() command {
	return command{
		names: []string{"application", "app"}, summary: "List, report, kill and move applications", native: "plyard app",
		options: slices.Concat([]option{
			{name: "list", help: "list the applications that have not ended", run: (*call).listApps},
			{name: "appStates", arity: list, value: "STATES", with: []string{"list"}, help: "those in these states instead, or ALL"},
			{name: "appTypes", arity: list, value: "TYPES", with: []string{"list"}, help: "only those of these types"},
			{name: "appTags", arity: list, value: "TAGS", with: []string{"list"}, help: "only those with one of these tags"},
			{name: "status", arity: one, value: "ID", help: "report an application", run: (*call).reportApp},
			{name: "kill", arity: list, value: "ID...", help: "kill applications", run: (*call).killApps},
			{name: "updatePriority", arity: one, value: "N", help: "change an application's priority", run: (*call).setPriority},
			{name: "changeQueue", arity: one, value: "QUEUE", help: "move an application", run: func(c *call) error { return c.move("appId", "changeQueue") }},
			{name: "appId", arity: one, value: "ID", with: []string{"updatePriority", "changeQueue"}, help: "the application"},
			{name: "movetoqueue", arity: one, value: "ID", help: "move an application", run: func(c *call) error { return c.move("movetoqueue", "queue") }},
			{name: "queue", arity: one, value: "QUEUE", with: []string{"movetoqueue"}, help: "its new queue"},
		},
			lacked(`a time limit is set at submission, as by "plyard run --timeout"`, "updateLifetime"),
			lacked(`there is no service framework; a job may run for ever, under "plyard run --retries" or a master of your own`,
				"launch", "flex", "start", "save", "destroy", "upgrade", "decommission", "enableFastLaunch", "component", "components", "instances"),
			lacked("there is no service framework; -kill ends an application", "stop"),
		),
	}
}

// appStates are Hadoop's, in its order. An application is never in the first three.
var appStates = []string{"NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"}

func (c *call) listApps() error {
	wanted := upper(c.given["appStates"])
	for i, state := range wanted {
		if state != "ALL" && !slices.Contains(appStates, state) {
			c.linef("The application state %s is invalid.", c.given["appStates"][i])
			c.linef("The valid application state can be one of the following: ALL,%s", strings.Join(appStates, ","))
			return ErrSaid
		}
	}
	if len(wanted) == 0 {
		wanted = []string{"SUBMITTED", "ACCEPTED", "RUNNING"}
	}
	states := slices.DeleteFunc(slices.Clone(appStates), func(s string) bool { return !slices.Contains(wanted, s) && !slices.Contains(wanted, "ALL") })
	types, tags := distinct(upper(c.given["appTypes"])), distinct(c.given["appTags"])

	apps, err := c.cluster.Apps(c.ctx, slices.Index(appStates, states[len(states)-1]) > slices.Index(appStates, "RUNNING"))
	if err != nil {
		return err
	}
	apps = slices.DeleteFunc(apps, func(a *pb.Application) bool {
		return !slices.Contains(states, appState(a)) || !passes(types, a.GetType()) || !passes(tags, a.GetTags()...)
	})
	c.linef("Total number of applications (application-types: %s, states: %s and tags: %s):%d", javaSet(types), javaSet(states), javaSet(tags), len(apps))
	row := c.table(30, 20, 20, 10, 10, 18, 18, 15, 35)
	row("Application-Id", "Application-Name", "Application-Type", "User", "Queue", "State", "Final-State", "Progress", "Tracking-URL")
	for _, a := range apps {
		row(a.GetId(), a.GetName(), a.GetType(), a.GetUser(), a.GetQueue(), appState(a), finalState(a), progress(a), trackingURL(lastAttempt(a)))
	}
	return nil
}

func upper(texts []string) []string { return commaList(strings.ToUpper(strings.Join(texts, ","))) }

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// passes reports whether a filter is empty or has one of the values, in any letter case.
func passes(filter []string, values ...string) bool {
	return len(filter) == 0 || slices.ContainsFunc(upper(values), func(value string) bool { return slices.Contains(upper(filter), value) })
}

func appState(a *pb.Application) string { return pb.EnumName(a.GetState()) }

func hasEnded(a *pb.Application) bool {
	return a.GetFinalStatus() != pb.FinalStatus_FINAL_STATUS_UNSPECIFIED
}

func finalState(a *pb.Application) string {
	if !hasEnded(a) {
		return "UNDEFINED"
	}
	return pb.EnumName(a.GetFinalStatus())
}

func progress(a *pb.Application) string {
	return strconv.FormatFloat(math.RoundToEven(a.GetProgress()*10000)/100, 'f', -1, 64) + "%"
}

func lastAttempt(a *pb.Application) *pb.Attempt {
	if attempts := a.GetAttempts(); len(attempts) > 0 {
		return attempts[len(attempts)-1]
	}
	return nil
}

func trackingURL(attempt *pb.Attempt) string { return cmp.Or(attempt.GetTrackingUrl(), notAvailable) }

// killApps succeeds if any of the applications exists, as Hadoop's does.
func (c *call) killApps() error {
	var apps []ids.App
	for _, text := range c.given["kill"] {
		id, err := ids.ParseApp(text)
		if err != nil {
			return usagef("-kill: %w", err)
		}
		apps = append(apps, id)
	}
	outcome := ErrSaid
	for _, id := range apps {
		if err := c.kill(id); err == nil {
			outcome = nil
		} else if !errors.Is(err, ErrSaid) {
			return err
		}
	}
	return outcome
}

func (c *call) kill(id ids.App) error {
	if live, err := c.isLive(id); !live {
		return c.unless(err, "Application with id '%s' doesn't exist in RM.", id)
	}
	c.linef("Killing application %s", id)
	_, err := c.cluster.Kill(c.ctx, id, "")
	return err
}

// isLive says so if the application has ended.
func (c *call) isLive(id ids.App) (bool, error) {
	app, err := c.cluster.App(c.ctx, id)
	if hasEnded(app) {
		c.linef("Application %s has already finished ", id)
	}
	return err == nil && !hasEnded(app), err
}

func (c *call) move(idOption, queueOption string) error {
	id, err := parsed(c, idOption, ids.ParseApp)
	if err != nil {
		return err
	}
	queue := c.value(queueOption)
	if queue == "" {
		return usagef("-%s must name a queue", queueOption)
	}
	if live, err := c.isLive(id); !live {
		return err
	}
	c.linef("Moving application %s to queue %s", id, queue)
	if _, err := c.cluster.Move(c.ctx, id, queue); err != nil {
		return err
	}
	c.linef("Successfully completed move.")
	return nil
}

func (c *call) setPriority() error {
	id, badID := parsed(c, "appId", ids.ParseApp)
	priority, badNumber := c.number("updatePriority", 0, math.MinInt32, math.MaxInt32)
	if err := cmp.Or(badID, badNumber); err != nil {
		return err
	}
	c.linef("Updating priority of an application %s", id)
	app, err := c.cluster.App(c.ctx, id)
	if err == nil && !hasEnded(app) {
		app, err = c.cluster.SetPriority(c.ctx, id, int32(priority))
	}
	switch {
	case err != nil:
		return err
	case int64(app.GetPriority()) == priority:
		c.linef("Successfully updated the application %s with priority '%d'", id, priority)
	default:
		fmt.Fprintf(c.out, "Updated priority of an application  %s to cluster max priority OR keeping old priority as application is in final states\n", id)
	}
	return nil
}
