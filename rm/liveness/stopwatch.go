package liveness

import (
	"maps"
	"time"
)

// stopwatches time a silence for each key. The zero value is ready.
type stopwatches[K comparable] struct {
	byKey map[K]stopwatch
	round uint64
}

type stopwatch struct {
	signs   uint64
	silence time.Duration
	round   uint64
}

// advance returns how long a key's count of signs of life has stood still.
func (s *stopwatches[K]) advance(key K, signs uint64, passed time.Duration) time.Duration {
	if s.byKey == nil {
		s.byKey = map[K]stopwatch{}
	}
	next := stopwatch{signs: signs, round: s.round}
	if last, known := s.byKey[key]; known && last.signs == signs {
		next.silence = last.silence + passed
	}
	s.byKey[key] = next
	return next.silence
}

func (s *stopwatches[K]) read(key K) time.Duration { return s.byKey[key].silence }

func (s *stopwatches[K]) signs(key K) uint64 { return s.byKey[key].signs }

// sweep forgets the keys that were not advanced since the last sweep.
func (s *stopwatches[K]) sweep() {
	maps.DeleteFunc(s.byKey, func(_ K, w stopwatch) bool { return w.round != s.round })
	s.round++
}
