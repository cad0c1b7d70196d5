package replica

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// DefaultElectionTimeout keeps false elections rare even on a heavily loaded machine.
	DefaultElectionTimeout = 250 * time.Millisecond
	// MinElectionTimeout is the shortest time-out that Open accepts.
	MinElectionTimeout = 10 * time.Millisecond

	// DefaultSnapshotEvery makes snapshots rare in a burst of small entries.
	DefaultSnapshotEvery = 65536
	// DefaultTrailingEntries spares a follower that lags a little the whole snapshot.
	DefaultTrailingEntries = 8192

	defaultSnapshotBytes = 64 << 20
	maxBatchEntries      = 256

	// commitNotice is how soon followers hear of a commit when no further entry tells them.
	commitNotice = 25 * time.Millisecond
)

// Config describes one replica. The first four fields are required.
type Config struct {
	Dir       string
	Listener  net.Listener // plain TCP; the replica closes it, also when Open fails
	Advertise string       // host:port at which the other replicas reach Listener
	TLS       *tls.Config  // mutual, for both ends of a connection

	// ElectionTimeout is how long a follower waits for its leader, and a leader for its quorum.
	ElectionTimeout time.Duration
	// SnapshotEvery and SnapshotBytes are how many entries, or bytes, call for a new snapshot.
	SnapshotEvery, SnapshotBytes uint64
	// TrailingEntries is how much of the log a snapshot leaves for followers that lag a little.
	TrailingEntries uint64
	Logger          *slog.Logger
	Observer        Observer

	// BeforeWrite lets a test play the disk. It is called before each write of the log, the vote
	// or a snapshot: to block is to stall the write, and to return an error is to fail it.
	BeforeWrite func() error
}

func (c Config) withDefaults() Config {
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, DefaultElectionTimeout)
	c.SnapshotEvery = cmp.Or(c.SnapshotEvery, DefaultSnapshotEvery)
	c.SnapshotBytes = cmp.Or(c.SnapshotBytes, defaultSnapshotBytes)
	c.TrailingEntries = cmp.Or(c.TrailingEntries, DefaultTrailingEntries)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Observer = cmp.Or[Observer](c.Observer, unobserved{})
	return c
}

func (c Config) validate() error {
	switch {
	case c.Listener == nil:
		return errors.New("a replica needs a listener")
	case c.TLS == nil, c.TLS.GetConfigForClient == nil &&
		c.TLS.ClientAuth != tls.RequireAnyClientCert && c.TLS.ClientAuth != tls.RequireAndVerifyClientCert:
		return errors.New("the Raft port needs a TLS configuration that requires client certificates")
	case c.ElectionTimeout < MinElectionTimeout:
		return fmt.Errorf("election timeout %v is below the minimum of %v", c.ElectionTimeout, MinElectionTimeout)
	}
	return checkAddress(c.Advertise)
}

func checkAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" || port == "" || port == "0" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("replica address %q: give a host:port that the other replicas can reach", address)
	}
	return nil
}

// callTimeout bounds a dial with its handshakes, and then each call.
func (c Config) callTimeout() time.Duration { return max(3*time.Second, 12*c.ElectionTimeout) }

// answerLimit is how long a hand-over or a removal waits for followers to show that they are fit.
func (c Config) answerLimit() time.Duration { return 4 * c.ElectionTimeout }

// stallLimit is how long a leader may commit nothing while proposals wait.
func (c Config) stallLimit() time.Duration { return 8 * c.ElectionTimeout }

// absenceLimit is how long a leader or a follower may be missed before the log warns of it.
func (c Config) absenceLimit() time.Duration { return 40 * c.ElectionTimeout }

func (c Config) forRaft(id ID, log *raftLog) *raft.Config {
	return &raft.Config{
		ProtocolVersion:    raft.ProtocolVersionMax,
		LocalID:            raft.ServerID(id),
		HeartbeatTimeout:   c.ElectionTimeout,
		ElectionTimeout:    c.ElectionTimeout,
		LeaderLeaseTimeout: c.ElectionTimeout,
		CommitTimeout:      commitNotice,
		MaxAppendEntries:   maxBatchEntries,
		BatchApplyCh:       true,
		TrailingLogs:       c.TrailingEntries,
		NoLegacyTelemetry:  true,
		Logger:             log.forRaft(),

		// This package decides when to take a snapshot, and restores it before raft starts.
		SnapshotInterval:         time.Hour,
		SnapshotThreshold:        math.MaxUint64,
		NoSnapshotRestoreOnStart: true,
	}
}
