package liveness

import (
	"time"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// beatsPerSecond is how many heartbeats a leader takes before it asks for fewer.
	beatsPerSecond = 2000
	slowestPace    = 10 * time.Second
	// slackPerLag covers a wait for the next heartbeat, and twice as long of staying away after an outage.
	slackPerLag = 3
	// slackFades is how many times more slowly than time the slack shrinks with the cluster. Those who were
	// told a slower pace are in time meanwhile.
	slackFades = 4
)

// Pace returns how often nodes and masters are to send heartbeats: more seldom in a large cluster.
func (j *Judge) Pace() time.Duration {
	return min(max(time.Duration(j.members)*time.Second/beatsPerSecond, pb.UsualPace), slowestPace)
}

// Every returns how soon the Judge expects its next step.
func (j *Judge) Every() time.Duration { return j.Pace() / (pb.UsualPace / StepEvery) }

// keepSlack lengthens every timeout by what the pace can add to a silence, so that a large cluster
// outlasts the same outages as a small one.
func (j *Judge) keepSlack(passed time.Duration) {
	j.slack = max(slackPerLag*(j.Pace()-pb.UsualPace), j.slack-passed/slackFades)
}
