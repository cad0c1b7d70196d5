package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm"
	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rm/spelling"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const variablePrefix = "PLYARD_"

func variableOf(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func (s settings) readEnvironment() (err error) {
	s.VisitAll(func(f *pflag.Flag) {
		name := variableOf(f.Name)
		value := strings.TrimSpace(os.Getenv(name))
		if err != nil || f.Changed || value == "" {
			return
		}
		f.Changed = true
		if err = f.Value.Set(value); err != nil {
			err = fmt.Errorf("%s=%.80q: %w", name, value, err)
		}
	})
	return err
}

// knownVariables are all that Plyard reads or sets. A daemon may be started from a user's shell, as
// a task, or with the same environment as the other daemon.
func (s settings) knownVariables() []string {
	known := []string{
		variableOf(configFlag), crashpoint.DirVariable,
		pb.EnvAppID, pb.EnvContainerID, pb.EnvNode, pb.EnvNMAddress, pb.EnvCACert,
		pb.EnvTaskToken, pb.EnvTaskIndex, pb.EnvTaskCount, pb.EnvMasterToken, pb.EnvAttemptID, pb.EnvRMAddresses,
	}
	for _, table := range []settings{s, rmSettings(new(rm.Config)), nmSettings(new(nm.Config))} {
		table.VisitAll(func(f *pflag.Flag) { known = append(known, variableOf(f.Name)) })
	}
	return known
}

// checkVariables refuses a variable that is a setting misspelt, and returns the names of other unknown
// ones. Those must not stop a daemon: Kubernetes, for one, sets PLYARD_PORT for a service called plyard.
// No value is ever quoted, since it may be a token.
func (s settings) checkVariables() (unknown []string, err error) {
	known := s.knownVariables()
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(variable, "=")
		typed, ours := strings.CutPrefix(strings.ToUpper(name), variablePrefix)
		if !ours || strings.TrimSpace(value) == "" || slices.Contains(known, name) {
			continue
		}
		if near := nearestFlag(s.FlagSet, typed); near != "" && spelling.Mistyped(typed, []string{near}) != "" {
			return nil, fmt.Errorf("unknown variable %s: did you mean %s?", name, variableOf(near))
		}
		unknown = append(unknown, name)
	}
	return unknown, nil
}
