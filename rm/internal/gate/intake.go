package gate

import (
	"container/list"
	"sync"
	"time"
)

const (
	// intakeBytes is a quarter of what Raft holds at once. The rest is left to running work.
	intakeBytes = 512 << 10
	// submissionOverhead makes the same bound limit small submissions to one batch of the log.
	submissionOverhead = 2 << 10
	// behindAfter is some hundred times as long as a calm commit.
	behindAfter = 250 * time.Millisecond

	leastRetry, mostRetry = 50 * time.Millisecond, 5 * time.Second
)

// An Intake keeps new applications from crowding out those that run. It bounds the submissions that
// are being committed, and takes no more while one of them is late, whatever has made it so. One by
// itself is always let in, so a slow cluster still accepts work. It is safe for concurrent use, and
// its zero value is ready.
type Intake struct {
	mu      sync.Mutex
	began   list.List // the time.Time of each submission that is in, oldest first
	bytes   int
	refused uint64
}

// Enter lets in a submission of some size, which must leave once its commit is over. A refusal says
// when to try again: the further behind the leader is, the later.
func (in *Intake) Enter(bytes int, now time.Time) (leave func(), err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	bytes += submissionOverhead
	if oldest := in.began.Front(); oldest != nil {
		if waited := now.Sub(oldest.Value.(time.Time)); waited > behindAfter || in.bytes+bytes > intakeBytes {
			in.refused++
			return nil, tryLater("the leader is too busy to accept an application", min(max(waited, leastRetry), mostRetry))
		}
	}
	place := in.began.PushBack(now)
	in.bytes += bytes
	return func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.began.Remove(place)
		in.bytes -= bytes
	}, nil
}

// Refused returns how many submissions were told to try again.
func (in *Intake) Refused() uint64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.refused
}
