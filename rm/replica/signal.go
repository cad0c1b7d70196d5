package replica

import (
	"context"
	"sync"
	"time"
)

// recheckInterval bounds a wait for something that raft changes without telling.
const recheckInterval = 10 * time.Millisecond

// A signal wakes all who wait for something to change. The zero value is ready.
type signal struct {
	mu      sync.Mutex
	waiters chan struct{}
}

// next returns a channel that the next raise closes. Call it before looking at the condition.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiters == nil {
		s.waiters = make(chan struct{})
	}
	return s.waiters
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiters != nil {
		close(s.waiters)
		s.waiters = nil
	}
}

// await returns nil once the condition holds, or the cause of the context's end.
func (s *signal) await(ctx context.Context, holds func() bool) error {
	for {
		raised := s.next()
		if holds() {
			return nil
		}
		select {
		case <-raised:
		case <-time.After(recheckInterval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
