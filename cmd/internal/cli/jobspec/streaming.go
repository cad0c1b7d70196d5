package jobspec

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/plyard/plyard/rpc/plyardv1"
)

// SettleReducer acts on the two words that Hadoop Streaming takes for no command.
func SettleReducer(job *plyardv1.MapReduceJob) error {
	switch s := job.GetStreaming(); strings.TrimSpace(s.GetReducer()) {
	case "NONE":
		s.Reducer, job.Reducers = "", new(uint32(0))
	case "aggregate":
		return errors.New("the reducer aggregate is Hadoop's own: give a command that adds the values up, or ./aggregate for a file of that name")
	}
	return nil
}

// Runs reports whether one of a job's commands begins with a staged file. Hadoop makes that executable.
func Runs(s *plyardv1.Streaming, file string) bool {
	return slices.ContainsFunc([]string{s.GetMapper(), s.GetCombiner(), s.GetReducer()}, func(command string) bool {
		words := strings.Fields(command)
		return len(words) > 0 && path.Clean(words[0]) == file
	})
}
