// Package check judges a drill from outside the cluster: from what its clients saw, what its
// tasks wrote down, and the replay of its journal. Each checker is a pure function of the history. It is not API.
package check

import (
	"fmt"
	"slices"

	"github.com/plyard/plyard/chaos/history"
)

// A Verdict is one checker's word on a drill.
type Verdict struct {
	Name  string `json:"name"`
	Claim string `json:"claim"`
	// Evidence says how much there was to judge.
	Evidence string `json:"evidence"`
	// Violations holds the first few, and is empty if the claim holds.
	Violations []string `json:"violations"`
	Passed     bool     `json:"passed"`
}

// keptViolations is enough to see a pattern in.
const keptViolations = 10

var checkers = []struct {
	name, claim string
	judge       func(*history.History, *Verdict)
}{
	{"effect", "Faults took effect, and work was done", effect},
	{"jobs", "No accepted job is lost or doubled, and each ends as it should", jobs},
	{"reruns", "No task starts again without a committed ending that allows it", reruns},
	{"masters", "An application never has two masters that both act", masters},
	{"events", "A master handles each event once", events},
	{"capacity", "No node is overcommitted", capacity},
	{"queues", "No grant breaks a limit that was in force when it was made", queues},
	{"idling", "No room idles while something waits that may have it", idling},
	{"placement", "Each grant meets its label and its constraint, and is all of its gang", placement},
	{"changes", "A change of labels or attributes is whole, and is never lost", changes},
	{"ids", "No id repeats", identifiers},
	{"clients", "No call fails, and the answers are linearizable", clients},
	{"results", "Logs and outputs arrive whole, and once", results},
	{"replicas", "The replicas have equal hashes, and the state keeps its invariants", replicas},
	{"recovery", "After healing all work ends in time, and leaves nothing behind", recovery},
}

// All returns every checker's verdict.
func All(h *history.History) (verdicts []Verdict) {
	for _, checker := range checkers {
		v := Verdict{Name: checker.name, Claim: checker.claim, Violations: []string{}}
		checker.judge(h, &v)
		slices.Sort(v.Violations)
		v.Violations = slices.Compact(v.Violations)
		if more := len(v.Violations) - keptViolations; more > 0 {
			v.Violations = append(v.Violations[:keptViolations], fmt.Sprintf("and %d more", more))
		}
		v.Passed = len(v.Violations) == 0
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// Passed reports whether every claim holds.
func Passed(verdicts []Verdict) bool {
	return !slices.ContainsFunc(verdicts, func(v Verdict) bool { return !v.Passed })
}

func (v *Verdict) violated(format string, args ...any) {
	v.Violations = append(v.Violations, fmt.Sprintf(format, args...))
}

// groupBy keeps each group in the order of items.
func groupBy[K comparable, T any](items []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, item := range items {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return groups
}

// Count spells a number with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
