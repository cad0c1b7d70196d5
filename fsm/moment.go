package fsm

import (
	"cmp"
	"math"
	"time"
)

// A Moment is a point in time, read from two clocks. The zero Moment has not come.
type Moment struct {
	// wall is Unix nanoseconds with the top bit flipped, so that zero is no time that a clock shows.
	// Every container has three, and a time.Time is three times the size.
	wall int64
	// Clock is how long the cluster has run. It never runs backwards or ahead of real time.
	Clock time.Duration
}

// NewMoment returns the moment at which the two clocks have these readings.
func NewMoment(wall time.Time, clock time.Duration) Moment { return moment(wall.UnixNano(), clock) }

func moment(unixNanos int64, clock time.Duration) Moment {
	return cmp.Or(Moment{unixNanos ^ math.MinInt64, clock}, Moment{wall: 1})
}

func (m Moment) unixNanos() int64 { return m.wall ^ math.MinInt64 }

// Wall is for people. It may jump, so nothing is decided by it.
func (m Moment) Wall() time.Time {
	if m.IsZero() {
		return time.Time{}
	}
	return time.Unix(0, m.unixNanos()).UTC()
}

// Add returns the moment d later.
func (m Moment) Add(d time.Duration) Moment {
	return moment(int64(later(time.Duration(m.unixNanos()), d)), later(m.Clock, d))
}

// later adds d to a clock's reading. A sum that would overflow, and so be overdue at once, never comes.
func later(clock, d time.Duration) time.Duration {
	if d > 0 && clock > math.MaxInt64-d {
		return math.MaxInt64
	}
	return clock + d
}

// IsZero reports whether m is unset.
func (m Moment) IsZero() bool { return m == Moment{} }
