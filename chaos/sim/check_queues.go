package sim

import (
	"errors"
	"strings"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rm/scheduler/audit"
)

// auditPlan holds a plan to the state that it was made from, with a judge that shares no code with the
// scheduler: no grant breaks a limit, and no room idles while an eligible ask waits.
func (l *leader) auditPlan(plan scheduler.Plan, granting bool) {
	var violations []string
	if batch := plan.Command(); batch != nil {
		violations = audit.Grant(l.state(), batch.GetGrant())
	} else if granting {
		violations = audit.Idle(l.state(), l.heard.Ready, l.now().Clock)
	}
	if len(violations) > 0 {
		l.w.judge("queues", errors.New(strings.Join(violations, "; ")))
	}
}
