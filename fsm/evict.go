package fsm

import (
	"strings"
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Evicted is what a container's results say of each part that a full store has given up.
const Evicted = "deleted to make room in the file store"

// Settled applications' results are left alone while they take at most one part in sparedShare of
// what may be kept. It is then leases and live applications that fill the store.
const sparedShare = 12

// nextEviction returns the application whose results go next to make room, and when.
func (s *State) nextEviction(keep *statev1.Tick) (app ids.App, at time.Duration, ok bool) {
	if s.fileBytes > keep.GetKeepFileBytes() && s.settledBytes > keep.GetKeepFileBytes()/sparedShare {
		for settled, resultBytes := range s.settledApps.all() {
			if resultBytes > 0 {
				return settled.item, later(settled.owner, shortestKeep), true
			}
		}
	}
	return "", 0, false
}

// evictResults lets go of a settled application's files, and returns how many containers it has.
// Its record stays, so that a repeated submission is still recognised.
func (s *State) evictResults(app *App) int {
	containers := s.endedOf(app.ID)
	for _, id := range containers {
		c := s.Container(id)
		var problems []string
		for _, part := range pb.Parts() {
			if c.Results.File(part) != nil {
				problems = append(problems, part.Problem(Evicted))
			}
		}
		if len(problems) == 0 {
			continue
		}
		if earlier := c.Results.GetProblem(); earlier != "" {
			problems = append(problems, earlier)
		}
		c.Results = &pb.Results{Problem: limits.Diagnostics(strings.Join(problems, "; "))}
		s.replaceContainer(app, id, c)
	}
	return len(containers)
}
