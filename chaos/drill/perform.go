package drill

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/plyard/plyard/chaos/check"
	"github.com/plyard/plyard/chaos/fault"
	"github.com/plyard/plyard/chaos/history"
)

const (
	// breather parts one fault's recovery from the next fault, so that each outage has one cause.
	breather = 500 * time.Millisecond
	// actPatience bounds the calls that inject or heal a fault.
	actPatience = time.Minute
)

// stageHand is the part of a [fault.Stage] that a performer uses.
type stageHand interface {
	Lacks(fault.Fault) string
	Expand(fault.Target) []fault.Target
	Inject(ctx context.Context, f fault.Fault, pick int) (fault.Injection, error)
	Settle(context.Context) error
}

// A performer takes a drill's steps. It rolls its dice in an order that depends on the drill alone,
// so a seed gives the same faults however the cluster answers.
type performer struct {
	stage    stageHand
	recorder *history.Recorder
	tell     func(string)
	dice     *rand.Rand

	decks       map[*Step][]*Step // What is left to draw, for each any-of.
	inForce     int
	passingOver bool // Only the dice are rolled.
	unsettled   int  // The first fault since the cluster was last whole.
}

func newPerformer(stage stageHand, recorder *history.Recorder, seed uint64, tell func(string)) *performer {
	return &performer{stage: stage, recorder: recorder, tell: tell, dice: rand.New(rand.NewPCG(seed, 1<<32)), decks: map[*Step][]*Step{}}
}

// perform returns with every fault healed. Its error is ctx's, or says how the cluster failed to come back.
func (p *performer) perform(ctx context.Context, d *Drill, duration time.Duration) error {
	p.noteSkips(d)
	if !reaches(d.Steps, func(f fault.Fault) bool { return p.stage.Lacks(f) == "" }) {
		return nil
	}
	for end := time.Now().Add(duration); ; {
		if err := p.steps(ctx, d.Steps); err != nil || time.Now().After(end) {
			return err
		}
	}
}

func (p *performer) noteSkips(d *Drill) {
	var skips []history.Skip
	for _, step := range faults(d.Steps) {
		skip := history.Skip{Fault: step.Kind.Name + " " + string(step.Target), Reason: p.stage.Lacks(step.Fault)}
		if skip.Reason != "" && !slices.Contains(skips, skip) {
			skips = append(skips, skip)
		}
	}
	p.recorder.Use(func(h *history.History) { h.Skipped = skips })
}

func (p *performer) steps(ctx context.Context, steps []*Step) error {
	for _, step := range steps {
		for range step.Times {
			if err := errors.Join(p.step(ctx, step), ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *performer) step(ctx context.Context, step *Step) error {
	switch {
	case len(step.AnyOf) > 0:
		return p.steps(ctx, p.draw(step))
	case step.Kind == nil:
		return p.hold(ctx, step, p.roll(step.For))
	case p.stage.Lacks(step.Fault) != "":
		return nil
	}
	for _, target := range p.stage.Expand(step.Target) {
		f := step.Fault
		f.Target = target
		if err := p.strike(ctx, f, step); err != nil {
			return err
		}
		if p.inForce == 0 && !p.passingOver {
			if err := p.settle(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// draw deals each choice once before it deals any again. It returns one step, or none if all are skipped.
func (p *performer) draw(step *Step) []*Step {
	deck := p.decks[step]
	if len(deck) == 0 {
		deck = slices.DeleteFunc(slices.Clone(step.AnyOf), func(s *Step) bool { return s.Kind != nil && p.stage.Lacks(s.Fault) != "" })
		p.dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	}
	dealt := min(1, len(deck))
	p.decks[step] = deck[dealt:]
	return deck[:dealt]
}

func (p *performer) roll(r Range) time.Duration {
	return (r.Least + time.Duration(p.dice.Int64N(int64(r.Most-r.Least)+1))).Truncate(time.Millisecond)
}

// hold takes a step's inner steps, and waits for the rest of its time.
func (p *performer) hold(ctx context.Context, step *Step, length time.Duration) error {
	over := time.After(length)
	if err := p.steps(ctx, step.During); err != nil || p.passingOver {
		return err
	}
	select {
	case <-over:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *performer) strike(ctx context.Context, f fault.Fault, step *Step) error {
	pick, length := p.dice.IntN(1<<30), p.roll(step.For)
	if p.passingOver {
		return p.steps(ctx, step.During)
	}
	acting, cancel := context.WithTimeout(ctx, actPatience)
	defer cancel()
	injection, err := p.stage.Inject(acting, f, pick)

	index := 0
	p.recorder.Use(func(h *history.History) {
		index = len(h.Faults)
		h.Faults = append(h.Faults, history.Fault{Kind: f.Kind.Name, What: injection.What, Daemons: injection.Daemons, Began: injection.At.Sub(h.Began)})
	})
	var held error
	if err == nil {
		p.tell(injection.What + lasting(length))
		p.inForce++
		held = p.hold(ctx, step, length)
		p.inForce--
		healing, cancel := context.WithTimeout(context.WithoutCancel(ctx), actPatience)
		defer cancel()
		err = injection.Heal(healing)
	} else {
		p.passingOver = true
		held = p.steps(ctx, step.During)
		p.passingOver = false
	}
	missed, _ := errors.AsType[fault.Missed](err)
	p.recorder.Use(func(h *history.History) {
		done := &h.Faults[index]
		done.Healed, done.Settled, done.Missed = p.recorder.Now(), p.recorder.Now(), string(missed)
	})
	if missed != "" {
		p.tell(injection.What + " had no effect: " + string(missed))
	} else if err != nil {
		return errors.Join(held, fmt.Errorf("%s: %w", injection.What, err))
	}
	return held
}

func lasting(length time.Duration) string {
	if length == 0 {
		return ""
	}
	return " for " + history.Spell(length)
}

func (p *performer) settle(ctx context.Context) error {
	err := p.stage.Settle(ctx)
	var last, tally string
	p.recorder.Use(func(h *history.History) {
		for last = h.Faults[p.unsettled].What; p.unsettled < len(h.Faults); p.unsettled++ {
			h.Faults[p.unsettled].Settled = p.recorder.Now()
		}
		tally = fmt.Sprintf("%s, %s, %s", check.Count(len(h.Struck()), "fault"), check.Count(len(h.Jobs), "job"), check.Count(h.Answered(), "operation"))
	})
	if err != nil {
		return fmt.Errorf("the cluster did not come back from %s: %w", last, err)
	}
	p.tell("whole again: " + tally + " so far")
	return p.hold(ctx, &Step{}, breather)
}
