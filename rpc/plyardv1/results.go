package plyardv1

import (
	"slices"
	"strings"
)

// A Part is one of the things that a container leaves.
type Part string

// The parts, by the names that they have in Results.Problem.
const (
	PartStdout  Part = "stdout"
	PartStderr  Part = "stderr"
	PartOutputs Part = "outputs"
)

// Parts returns all parts.
func Parts() []Part { return []Part{PartStdout, PartStderr, PartOutputs} }

// Part returns the part that holds a log. It is empty for a stream that is none.
func (s LogStream) Part() Part {
	switch s {
	case LogStream_LOG_STREAM_STDOUT:
		return PartStdout
	case LogStream_LOG_STREAM_STDERR:
		return PartStderr
	default:
		return ""
	}
}

// Problem words why this part is missing. Results.Problem joins such clauses with "; ".
func (p Part) Problem(why string) string { return string(p) + ": " + why }

// File returns a part, which is nil if it was empty or is missing.
func (r *Results) File(p Part) *StoredFile {
	switch p {
	case PartStdout:
		return r.GetStdout()
	case PartStderr:
		return r.GetStderr()
	case PartOutputs:
		return r.GetOutputs()
	default:
		return nil
	}
}

// Lacks reports whether a part is absent because of the problem, and not because it was empty.
// A problem that begins with no part's name is about all.
func (r *Results) Lacks(p Part) bool {
	problem := r.GetProblem()
	if problem == "" || r.File(p) != nil {
		return false
	}
	first, _, _ := strings.Cut(problem, ": ")
	return !slices.Contains(Parts(), Part(first)) || strings.Contains("; "+problem, "; "+p.Problem(""))
}
