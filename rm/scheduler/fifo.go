package scheduler

import "github.com/plyard/plyard/fsm"

// FIFO serves applications by priority and then by age. A later one may use room that an earlier
// one cannot, except on the one node where the first that waits is collecting what it needs. No
// new master starts ahead of one that waits for other masters to finish.
type FIFO struct{}

// Schedule implements Scheduler.
func (FIFO) Schedule(in Input) Plan {
	p := newPass(in)
	// An application between masters has tasks that run with nobody to look after them.
	for app := range p.waiting() {
		if app.NeedsMaster() && isSuccessor(app) {
			p.placeMaster(app)
		}
	}
	for app := range p.waiting() {
		if app.NeedsMaster() && !isSuccessor(app) {
			p.placeMaster(app)
		}
		p.placeAsks(app)
	}
	return p.plan
}

func isSuccessor(app *fsm.App) bool { return app.Attempt().ID.Number() > 1 }
