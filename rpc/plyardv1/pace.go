package plyardv1

import "time"

// UsualPace is how often nodes and masters send heartbeats, until the leader asks for fewer.
const UsualPace = time.Second

// Pace returns how long the node is to wait between heartbeats.
func (r *ConnectResponse) Pace() time.Duration {
	return max(r.GetHeartbeatInterval().AsDuration(), UsualPace)
}

// Pace returns how long the master is to wait between heartbeats.
func (r *HeartbeatResponse) Pace() time.Duration {
	return max(r.GetHeartbeatInterval().AsDuration(), UsualPace)
}

// SilentAfter returns when either end gives up a node's stream on which the other says nothing. Nothing
// more is then placed on the node. Whether it is lost is for its timeout to say.
func SilentAfter(pace time.Duration) time.Duration { return pace*3/2 + 3500*time.Millisecond }

// ReturnWithin returns the time over which nodes spread their return to a new leader.
func ReturnWithin(pace time.Duration) time.Duration { return 2 * (pace - UsualPace) }
