// Package traits asks a node's providers, and merges their answers into what the node says about
// itself. A provider that fails keeps its last good answer. It is not API.
package traits

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plyard/plyard/nm/internal/datadir"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/provider"
)

// A Source is a provider's place on a node.
type Source struct {
	// Key files its last good answer, and so stays the same when the settings change.
	Key string
	// Name is for messages.
	Name     string
	Provider provider.Provider
	// Interval is the pause between two questions. Zero asks only until one is answered.
	Interval time.Duration
}

// retryOnce is the pause after a failure of a source that has no interval.
const retryOnce = time.Minute

// A Store keeps the last good answers through a restart.
type Store interface {
	SaveAnswers(map[string]datadir.Answer) error
}

// A Listener is told what the node has to say after each answer or failure, in order, and whether
// each source has had its say in that.
type Listener func(traits *pb.Traits, whole bool)

// A Keeper holds the latest word of each source. Where two have one attribute, the later source wins.
type Keeper struct {
	sources []Source
	store   Store
	log     *slog.Logger
	tell    Listener

	mu       sync.Mutex
	good     map[string]datadir.Answer
	problems map[string]string
	warned   map[string][]string
	unsaved  bool
}

// New returns a Keeper that starts from the answers of an earlier run.
func New(sources []Source, saved map[string]datadir.Answer, store Store, log *slog.Logger, tell Listener) *Keeper {
	k := &Keeper{
		sources: sources, store: store, log: log, tell: tell,
		good: map[string]datadir.Answer{}, problems: map[string]string{}, warned: map[string][]string{},
	}
	for _, s := range sources {
		if answer, has := saved[s.Key]; has {
			k.good[s.Key] = answer
		}
	}
	k.unsaved = len(k.good) != len(saved)
	return k
}

func (k *Keeper) whole() bool {
	return !slices.ContainsFunc(k.sources, func(s Source) bool {
		_, answered := k.good[s.Key]
		return !answered && k.problems[s.Key] == ""
	})
}

func (k *Keeper) merge(answers map[string]datadir.Answer) *pb.Traits {
	traits := &pb.Traits{Attributes: map[string]string{}}
	var problems []string
	for _, s := range k.sources {
		maps.Copy(traits.Attributes, answers[s.Key].Attributes)
		traits.Label = cmp.Or(answers[s.Key].Label, traits.Label)
		if problem := k.problems[s.Key]; problem != "" {
			problems = append(problems, problem)
		}
	}
	traits.Problem = limits.Diagnostics(strings.Join(problems, "; "))
	return traits
}

// Follow asks some of the sources until ctx ends, each by itself.
func (k *Keeper) Follow(ctx context.Context, sources []Source) {
	var askers sync.WaitGroup
	defer askers.Wait()
	for _, s := range sources {
		askers.Go(func() {
			for !k.Ask(ctx, s) || s.Interval > 0 {
				select {
				case <-time.After(cmp.Or(s.Interval, retryOnce)):
				case <-ctx.Done():
					return
				}
			}
		})
	}
}

// Ask asks one source now, and reports whether its answer was taken.
func (k *Keeper) Ask(ctx context.Context, s Source) bool {
	facts, err := s.Provider.Describe(ctx)
	if ctx.Err() != nil {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil {
		err = k.take(s, facts)
	}
	problem := ""
	if err != nil {
		problem = fmt.Sprintf("%s: %v", s.Name, err)
	}
	switch problem {
	case k.problems[s.Key]:
	case "":
		k.log.Info("a provider answers again", "provider", s.Name)
	default:
		k.log.Warn("a provider has failed, and its last good answer stays", "error", problem)
	}
	k.problems[s.Key] = problem
	k.tell(k.merge(k.good), k.whole())
	return err == nil
}

// take judges an answer together with those of the other sources, which count towards the same limit.
func (k *Keeper) take(s Source, facts provider.Facts) error {
	next := maps.Clone(k.good)
	next[s.Key] = datadir.Answer{Attributes: facts.Attributes, Label: facts.Label}
	if err := (provider.Facts{Attributes: k.merge(next).GetAttributes(), Label: facts.Label}).Check(); err != nil {
		return err
	}
	if len(facts.Warnings) > 0 && !slices.Equal(facts.Warnings, k.warned[s.Key]) {
		k.log.Warn("a provider has warnings", "provider", s.Name, "warnings", limits.Diagnostics(strings.Join(facts.Warnings, "; ")))
	}
	old, had := k.good[s.Key]
	changed := !had || old.Label != facts.Label || !maps.Equal(old.Attributes, facts.Attributes)
	k.good, k.warned[s.Key] = next, facts.Warnings
	if changed || k.unsaved {
		// The answer counts even so: a full disk is no reason to say what is no longer true.
		err := k.store.SaveAnswers(next)
		if k.unsaved = err != nil; k.unsaved {
			k.log.Warn("cannot save the providers' answers", "error", err)
		}
	}
	return nil
}
