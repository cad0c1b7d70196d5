// Package fault does a drill's harm, and undoes it. It signals only the processes of a cluster that
// it has started itself, and touches any other cluster only through the API. It is not API.
package fault

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Kind is a kind of fault.
type Kind struct {
	Name string
	// Takes is what a step must say beside its target, if anything.
	Takes Amount
	Needs Need
	// Instant says that it does its harm even if it is healed at once.
	Instant bool

	verb    string // Stands for Name in a sentence.
	strikes class
	// holds says that no other fault may strike its daemons meanwhile.
	holds  bool
	inject func(context.Context, *Stage, strike) (heal, error)
}

// An Amount is how much of a fault there is.
type Amount string

// The amounts. Each is the key that gives it in a drill file.
const (
	By    Amount = "by"
	Share Amount = "share"
)

// Kinds returns every kind of fault.
func Kinds() []*Kind { return kinds }

var kinds = []*Kind{
	{Name: "kill", Instant: true, strikes: daemons | processes, holds: true, inject: kill},
	{Name: "freeze", strikes: daemons | processes, Needs: Processes, holds: true, inject: freeze},
	{Name: "stop", Instant: true, strikes: daemons, Needs: Processes, holds: true, inject: stop},
	{Name: "power-off", Instant: true, verb: "power off", strikes: aNode | someNodes, Needs: Processes, holds: true, inject: powerOff},

	{Name: "partition", strikes: daemons &^ everyone, Needs: Network, inject: partition},
	{Name: "mute", strikes: daemons &^ everyone, Needs: Network, inject: mute},
	{Name: "deafen", strikes: daemons &^ everyone, Needs: Network, inject: deafen},
	{Name: "bridge", verb: "bridge through", strikes: aReplica, Needs: Network, inject: bridge},
	{Name: "delay", Takes: By, strikes: daemons, Needs: Network, inject: delay},
	{Name: "loss", verb: "lose messages of", Takes: Share, strikes: daemons, Needs: Network, inject: loss},

	{Name: "slow-disk", verb: "stall the disk of", Takes: By, strikes: aReplica | aNode, Needs: Disks, holds: true, inject: slowDisk},
	{Name: "full-disk", verb: "fill the disk of", strikes: aReplica | aNode, Needs: Disks, holds: true, inject: fullDisk},
	{Name: "wipe", Instant: true, strikes: aReplica, Needs: Processes, holds: true, inject: wipe},
	{Name: "clock-jump", verb: "move the clock of", Takes: By, strikes: aReplica | someReplicas, Needs: Processes, inject: clockJump},

	{Name: "replace", Instant: true, strikes: aReplica, Needs: Processes, holds: true, inject: replace},
	{Name: "drain", Takes: By, strikes: aNode, Needs: Processes, inject: drain},
	{Name: "transfer", Instant: true, verb: "hand over to", strikes: aReplica, inject: transfer},
}

// A Fault is what one step of a drill does.
type Fault struct {
	Kind   *Kind
	Target Target
	By     time.Duration
	Share  float64
}

// Check says if the fault's kind cannot strike its target.
func (f Fault) Check() error {
	if f.Kind.strikes&f.Target.class() != 0 {
		return nil
	}
	var fitting []string
	for _, target := range Targets() {
		if f.Kind.strikes&target.class() != 0 {
			fitting = append(fitting, string(target))
		}
	}
	return fmt.Errorf("%s cannot strike %.80q: choose from %s, or a daemon's name", f.Kind.Name, f.Target, strings.Join(fitting, ", "))
}

// Needs returns what it takes to inject the fault. The API can kill the canary's master.
func (f Fault) Needs() Need {
	if f.Kind.Name == "kill" && f.Target != master {
		return Processes
	}
	return f.Kind.Needs
}

// Missed is the error of a fault that had no effect, which is nobody's failure.
type Missed string

func (m Missed) Error() string { return string(m) }

// A strike is a fault with its victims.
type strike struct {
	Fault
	victims
	pick int
}

type heal func(context.Context) error

func nothingToHeal(context.Context) error { return nil }

// An Injection is a fault in force.
type Injection struct {
	What    string
	Daemons []string
	At      time.Time
	// Heal must be called. Like Inject, it may return [Missed].
	Heal func(context.Context) error
}

// Inject strikes. Where the target leaves a choice, pick makes it.
func (s *Stage) Inject(ctx context.Context, f Fault, pick int) (Injection, error) {
	v, err := s.aim(ctx, f.Target, pick)
	injection := Injection{What: f.describe(v), Daemons: v.daemons, At: time.Now()}
	if err != nil {
		return injection, err
	}
	undo, err := f.Kind.inject(ctx, s, strike{f, v, pick})
	if err != nil {
		return injection, err
	}
	before := s.held
	s.inForce++
	if f.Kind.holds {
		s.held = slices.Concat(before, v.daemons)
	}
	injection.Heal = func(ctx context.Context) error {
		s.held = before
		s.inForce--
		return undo(ctx)
	}
	return injection, nil
}

func (f Fault) describe(v victims) string {
	text := cmp.Or(f.Kind.verb, f.Kind.Name) + " " + string(f.Target)
	if who := v.String(); who != "" && who != string(f.Target) && !slices.Contains([]Target{all, replicas, nodes}, f.Target) {
		text += " (" + who + ")"
	}
	switch f.Kind.Takes {
	case By:
		text += " by " + strings.Replace(f.By.String(), "h0m0s", "h", 1)
	case Share:
		text += fmt.Sprintf(", %g%% of them", 100*f.Share)
	}
	return text
}
