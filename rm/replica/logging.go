package replica

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// quietPeriod is how long repeats of a warning count as debug output. Raft complains of an absent
// peer many times a second.
const quietPeriod = time.Minute

func newRaftLogger(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(&logSink{log: log, shown: map[string]time.Time{}})
	return logger
}

// A logSink passes raft's messages to slog. What raft calls an error is routine in a system built
// to lose members, so it becomes a warning; its running commentary becomes debug output.
type logSink struct {
	log *slog.Logger

	mu    sync.Mutex
	shown map[string]time.Time // by message; raft has a fixed set
}

func (s *logSink) Accept(_ string, severity hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	if severity >= hclog.Warn && s.isNews(message) {
		level = slog.LevelWarn
	}
	if !s.log.Enabled(context.Background(), level) {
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
	s.log.LogAttrs(context.Background(), level, "raft: "+message, attrs...)
}

func (s *logSink) isNews(message string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.shown[message]) < quietPeriod {
		return false
	}
	s.shown[message] = time.Now()
	return true
}
