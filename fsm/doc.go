// Package fsm is the state that the replicas agree on: queues, nodes, applications with their
// attempts, asks, containers, events and checkpoints, and the leases on staged files. It is not API.
//
// [State.Apply] is a step function. The package has no clock, randomness, I/O or goroutine, and
// nothing in it depends on the order of a map, so every replica has the same [State.Hash] at the
// same index. A command that no longer fits is refused whole, with a [Refusal].
//
// Records are immutable and lie in copy-on-write trees, so [State.Clone] takes constant time and
// the readers of a clone need no lock. A snapshot stores only records. Totals, indexes and the list
// of files follow from them, in the files derive*.go, and [State.Check] holds them to it. An ended
// container is kept in its stored form (packed.go).
package fsm
