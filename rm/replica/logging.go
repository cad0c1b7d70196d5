package replica

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/plyard/plyard/rpc/wait"
)

// quietPeriod is how long repeats of a warning count as debug output. Raft complains of an absent
// peer many times a second.
const quietPeriod = time.Minute

// peerErrors are what raft says when a connection breaks or a term ends. So does any restart or removal.
var peerErrors = []string{
	"failed to appendEntries to", "failed to heartbeat to", "failed to make requestVote RPC",
	"failed to decode incoming command", "failed to flush response", "peer has newer term, stopping replication",
}

// A raftLog passes raft's messages to slog. Its running commentary becomes debug output, and its
// errors warnings. What it says of peers and elections is part of every join, removal and hand-over,
// so that is a warning only once the replica has been out of touch for a while.
type raftLog struct {
	log      *slog.Logger
	patience time.Duration

	mu      sync.Mutex
	inTouch time.Time            // when that was last so
	shown   map[string]time.Time // by message; raft has a fixed set
}

func newRaftLog(cfg Config) *raftLog {
	return &raftLog{log: cfg.Logger, patience: cfg.absenceLimit(), inTouch: time.Now(), shown: map[string]time.Time{}}
}

func (l *raftLog) forRaft() hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(l)
	return logger
}

func (l *raftLog) Accept(_ string, severity hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	if severity >= hclog.Warn && l.isNews(message, severity == hclog.Warn || slices.Contains(peerErrors, message)) {
		level = slog.LevelWarn
	}
	if !l.log.Enabled(context.Background(), level) {
		return
	}
	var attrs []slog.Attr
	for i := 0; i+1 < len(args); i += 2 {
		value := fmt.Sprint(args[i+1])
		if format, ok := args[i+1].(hclog.Format); ok {
			value = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
		attrs = append(attrs, slog.String(fmt.Sprint(args[i]), value))
	}
	l.log.LogAttrs(context.Background(), level, "raft: "+message, attrs...)
}

func (l *raftLog) isNews(message string, routine bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if routine && time.Since(l.inTouch) < l.patience || time.Since(l.shown[message]) < quietPeriod {
		return false
	}
	l.shown[message] = time.Now()
	return true
}

func (l *raftLog) noteInTouch(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at.After(l.inTouch) {
		l.inTouch = at
	}
}

// watchContact tells the log when a follower last heard its leader, or a leader all its followers.
func (r *Replica[R]) watchContact(ctx context.Context) {
	for wait.For(ctx, r.cfg.ElectionTimeout) {
		oldest := r.Status().LastContact
		for _, follower := range r.Followers() {
			if follower.LastContact.Before(oldest) {
				oldest = follower.LastContact
			}
		}
		r.raftLog.noteInTouch(oldest)
	}
}
