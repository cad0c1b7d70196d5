// Package replica keeps a state machine identical on several machines, with hashicorp/raft and
// bbolt behind a few methods. It owns a data folder and the Raft port, and knows nothing of
// Plyard's state or of gRPC. It is not API.
//
// # The data folder
//
//	lock      held while a process uses the folder
//	id        the replica's identity, minted with the folder
//	raft.db   the log, the term and the vote, each record with a checksum
//	snapshot  the newest snapshot, with a checksum
//
// Open checks all of it before the machine sees any of it.
//
// # What the library leaves to its user
//
// Outcomes. A lost leadership leaves an entry's fate open, and Apply's time-out covers only the
// queueing. Propose honours its context throughout and tells ErrNotLeader from ErrUnknownOutcome.
// Batches are capped by count, so proposals in flight and each request to a follower are also
// capped in bytes (propose.go, transport.go). Nothing makes a batch fill up, so in a rush proposals
// are gathered (requests.go).
//
// Roles. LeaderCh can skip a transition. It is not used: an observer ends a tenure on raft's own
// goroutine, before raft does anything in its next role (tenure.go).
//
// Reads. VerifyLeader counts non-voters and heartbeats that were already under way, and
// AppliedIndex means handed over. Confirm counts replies itself and waits for the machine's own
// index; it writes nothing (confirm.go, machine.go).
//
// Heartbeats and pipelining. The heartbeat fast path changes the term off the main goroutine
// (hashicorp/raft report 695) and pipelined replication can stop for good (612). Both are off. Raft
// then answers no heartbeat while it writes, so the inbox does, and changes nothing (inbox.go).
//
// A leader that cannot write stays leader (666, 696). The watchdog ends its tenure and silences
// its heartbeats (watchdog.go). A failed write of the term panics, and other failed writes leave
// raft's memory at odds with the disk, so a full disk is made to look like a slow one (disk.go).
//
// Failover takes two time-outs, because a quorum must miss the leader before anyone votes. When
// the leader's port refuses connections, the survivors stand at once, one after another
// (failover.go). They do so through TimeoutNow, which checks no sender: hence mutual TLS.
//
// A voter that missed a promotion refuses the new voter, whose log may be the only one that can win. If
// the leader dies then, nobody is elected. So a candidate whose log is ahead is taken for a voter (inbox.go).
//
// Replication to a replica that was down backs off for up to ten seconds. A failed call is held
// until the replica answers a heartbeat, so the back-off never builds up (transport.go).
//
// Raft sends to an address and believes whoever answers there, even a replica that lost its data.
// Every connection names the id it is meant for (stream.go).
//
// Snapshots. Raft checks every two minutes, by count alone, and skips a snapshot that it cannot
// read. Here the check is frequent and counts bytes too (compaction.go), and damage is an error
// (snapshots.go). A snapshot from the leader can leave overruled entries in the log or take the
// machine back in time; logstore.go and inbox.go prevent both. Bolt files never shrink, so Open
// rewrites raft.db (recover.go).
package replica
