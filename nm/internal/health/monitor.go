package health

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// stuckGrace is how long a stopping Monitor waits for a check that the kernel will not let go of.
const stuckGrace = 5 * time.Second

// A Monitor repeats a node's checks.
type Monitor struct {
	checks   []check // The disk's comes first.
	onChange func(Report)
}

type check struct {
	run               func(context.Context) Report
	interval, timeout time.Duration
	overdue           Report
}

// New returns a monitor that calls onChange with its first verdict and with each that differs from
// the last. The calls come one at a time, from the goroutine of Run.
func New(config Config, onChange func(Report)) (*Monitor, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	verdict := unproven
	checks := []check{{
		run: func(ctx context.Context) Report {
			if sample := probeDisk(config.Dir); ctx.Err() == nil {
				verdict = verdict.next(config, sample)
			} else {
				verdict = unproven
			}
			return verdict.report
		},
		interval: config.DiskInterval,
		timeout:  config.DiskTimeout,
		overdue:  diskFailed(config.Dir, fmt.Sprintf("a small write took more than %v", config.DiskTimeout)),
	}}
	for _, s := range config.Scripts {
		checks = append(checks, check{s.run, s.Interval, s.Timeout, s.complaint(fmt.Sprintf("timed out after %v", s.Timeout))})
	}
	return &Monitor{checks: checks, onChange: onChange}, nil
}

// Run checks until ctx ends; call it once. Every check starts at once and keeps its own pace.
//
// Bad news is reported as it comes. The first healthy verdict waits until every check has
// answered, so that a restart does not make an unhealthy node look well for a moment.
func (m *Monitor) Run(ctx context.Context) {
	type answer struct {
		check  int
		report Report
	}
	answers := make(chan answer)
	var running sync.WaitGroup
	defer running.Wait()
	for i, c := range m.checks {
		running.Go(func() {
			c.repeat(ctx, func(r Report) {
				select {
				case answers <- answer{i, r}:
				case <-ctx.Done():
				}
			})
		})
	}

	latest := make([]Report, len(m.checks))
	answered := map[int]bool{}
	var told *Report
	for {
		select {
		case <-ctx.Done():
			return
		case a := <-answers:
			latest[a.check], answered[a.check] = a.report, true
		}
		now := combine(latest)
		known := now.State != Healthy || len(answered) == len(m.checks)
		if known && (told == nil || *told != now) {
			told = &now
			m.onChange(now)
		}
	}
}

func (c check) repeat(ctx context.Context, tell func(Report)) {
	for ctx.Err() == nil {
		c.once(ctx, tell)
		select {
		case <-ctx.Done():
		case <-time.After(c.interval):
		}
	}
}

// once runs the check on a goroutine of its own, because a dying disk can hold a system call or a
// killed script for ever. It reports that on time, and then waits, so that stuck runs do not pile up.
func (c check) once(ctx context.Context, tell func(Report)) {
	timed, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var report Report
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		report = c.run(timed)
	}()

	select {
	case <-finished:
	case <-timed.Done():
	}
	if timed.Err() == nil {
		tell(report)
		return
	}
	if ctx.Err() == nil {
		tell(c.overdue)
	}
	select {
	case <-finished:
	case <-ctx.Done():
		select {
		case <-finished:
		case <-time.After(stuckGrace):
		}
	}
}
