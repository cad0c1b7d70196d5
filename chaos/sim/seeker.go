package sim

import (
	"cmp"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// leaderPatience is how long a caller waits for a leader before it tries another replica.
const leaderPatience = time.Second

var errFollower = status.Error(codes.Unavailable, "this replica is not the leader")

// A seeker is a process's way to whichever replica leads. It stands for package rpc/leader and gossip.
type seeker struct {
	w       *world
	process *process
	known   *replica
	// onDoubt, if set, is called when the known replica has failed a call.
	onDoubt func()
}

// leader returns the replica to try. Whoever is asked for the way may be out of date.
func (s *seeker) leader() *replica {
	if s.known == nil {
		asked := pick(s.w, s.w.replicas...)
		s.known = cmp.Or(asked.follows, asked)
	}
	return s.known
}

func (s *seeker) doubt(r *replica) {
	if s.known == r {
		if s.known = nil; s.onDoubt != nil {
			s.onDoubt()
		}
	}
}

// rest returns the pause after so many failures in a row.
func (s *seeker) rest(failures int) time.Duration {
	mean := min(10*time.Millisecond<<min(failures, 6), 500*time.Millisecond)
	return s.w.between(mean/2, mean+mean/2)
}

// ask makes a call to the leader, and repeats it for as long as it fails with UNAVAILABLE.
func ask[R any](s *seeker, serve func(*leader, reply[R]), done reply[R]) {
	var try func()
	failures := 0
	try = func() {
		r := s.leader()
		admit := func(answer reply[R]) {
			if l := r.serving(); l != nil {
				serve(l, answer)
			} else {
				answer.fail(errFollower)
			}
		}
		call(s.w, s.process, r.process, leaderPatience, admit, func(answer R, err error) {
			if status.Code(err) != codes.Unavailable {
				done(answer, err)
				return
			}
			s.doubt(r)
			failures++
			s.w.after(s.process, s.rest(failures), try)
		})
	}
	try()
}
