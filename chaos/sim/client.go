package sim

import (
	"strconv"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
)

// A client submits jobs. It keeps their request ids on its disk, and after a crash submits again
// those for which it has no answer.
type client struct {
	*seeker
	jobs []*job
}

func newClient(w *world) *client {
	return &client{seeker: &seeker{w: w, process: w.spawn("client", w.addHost("laptop"))}}
}

func (c *client) restart() {
	c.seeker = &seeker{w: c.w, process: c.w.spawn("client", c.process.host)}
	for _, j := range c.jobs {
		if !j.answered {
			c.send(j)
		}
	}
}

func (c *client) submit(j *job) {
	c.jobs, j.submitted = append(c.jobs, j), c.w.now
	if c.process.running() {
		c.send(j)
	}
}

func (c *client) send(j *job) {
	name := j.submission.GetName()
	c.w.note(c.process, "submits %v", j.submission)
	ask(c.seeker, func(l *leader, answer reply[ids.App]) { l.submit(j.user, ids.Request(name), j.submission, answer) }, func(app ids.App, err error) {
		c.w.note(c.process, "hears that %s is %s: %v", name, app, err)
		j.app, j.answered = app, true
		c.w.observeAnswer(j, err)
	})
}

// operate has the operator call for a command, with a request id, until the leader answers.
func (w *world) operate(cmd *statev1.Command, done func(error)) {
	cmd.RequestId = strconv.FormatUint(w.Uint64(), 36)
	ask(w.operator, func(l *leader, answer reply[none]) { l.change("admin", cmd, answer.fail) }, func(_ none, err error) {
		if done != nil {
			done(err)
		}
	})
}
