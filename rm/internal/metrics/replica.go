package metrics

import (
	"cmp"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plyard/plyard/rm/internal/files"
	"github.com/plyard/plyard/rm/internal/gate"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/monitor"
)

// A Replica reads the parts of a running replica. None of its methods waits for Raft.
type Replica struct {
	Log   *replica.Replica[error]
	Gate  *gate.Gate
	Files *files.Store
}

// Ready returns why the replica cannot do its part of a quorum, or nil.
func (r Replica) Ready() error {
	switch raft := r.Log.Status(); {
	case raft.DiskError != nil:
		return errors.New("the replica's disk takes no writes")
	case raft.Leader == "":
		return errors.New("the replica knows no leader")
	case !r.Log.CaughtUp():
		return errors.New("the replica is catching up")
	}
	for _, member := range r.Log.Members() {
		if member.ID == r.Log.ID() && member.Voter {
			return nil
		}
	}
	return errors.New("the replica does not vote")
}

// Export gives the replica's own gauges and, on the leader, what it knows of the others.
func (r Replica) Export(s *monitor.Scrape) {
	raft, state, t := r.Log.Status(), r.Files.Machine.State(), r.Gate.Term()
	s.Gauge("plyard_rm_is_leader", "Whether this replica leads and serves.", monitor.Flag(t != nil))
	s.Gauge("plyard_rm_has_leader", "Whether this replica knows a leader.", monitor.Flag(raft.Leader != ""))
	s.Gauge("plyard_rm_term", "The newest Raft term that this replica has seen.", float64(raft.Term))
	s.Gauge("plyard_rm_commit_index", "The last log entry that this replica knows to be committed.", float64(raft.CommitIndex))
	s.Gauge("plyard_rm_applied_index", "The last log entry that this replica has applied.", float64(state.Index()))
	s.Gauge("plyard_rm_snapshot_index", "The last log entry in this replica's snapshot.", float64(raft.SnapshotIndex))
	s.Gauge("plyard_rm_disk_failing", "Whether this replica's disk refuses or stalls writes.", monitor.Flag(raft.DiskError != nil))
	s.Gauge("plyard_rm_file_store_bytes", "The size of the staged files, logs and outputs that are kept.", float64(state.FileBytes()))
	s.Gauge("plyard_rm_file_store_quota_bytes", "The most that staged files, logs and outputs may take.", float64(r.Files.QuotaBytes))
	s.Gauge("plyard_rm_file_store_failing", "Whether this replica cannot use the shared file store.", monitor.Flag(r.Files.Failing()))
	if t != nil {
		r.exportPeers(s, t, raft)
	}
}

func (r Replica) exportPeers(s *monitor.Scrape, t *term.Term, raft replica.Status) {
	voters := 0
	for _, member := range r.Log.Members() {
		if member.Voter {
			voters++
		}
	}
	s.Gauge("plyard_cluster_voters", "Replicas that vote.", float64(voters))
	s.Gauge("plyard_cluster_node_loss_braked", "Whether so many nodes are silent that the leader writes them off slowly.", monitor.Flag(t.Heard.Warning() != ""))

	followers := r.Log.Followers()
	for peer := range t.State().Replicas() {
		progress, follows := followers[replica.ID(peer.GetId())]
		if !follows {
			continue
		}
		s.Gauge("plyard_cluster_replica_silence_seconds", "Time since a follower last answered the leader.",
			time.Since(cmp.Or(progress.LastContact, t.Began())).Seconds(), "replica", peer.GetName())
		if progress.MatchIndex > 0 { // Until it has answered in this term, its lag is not known.
			s.Gauge("plyard_cluster_replica_lag_entries", "Committed entries that a follower is not known to hold.",
				float64(raft.CommitIndex-min(progress.MatchIndex, raft.CommitIndex)), "replica", peer.GetName())
		}
	}
}

// Overload counts an intake's refusals.
func Overload(intake *gate.Intake) prometheus.Collector {
	return prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "plyard_rm_overload_refusals_total", Help: "Submissions that this replica told to try again, because it was behind.",
	}, func() float64 { return float64(intake.Refused()) })
}
