//go:build system

// Package faults_test takes nodes, disks and networks away from running jobs, lets masters misbehave
// and damages files, and checks what the cluster does and what it tells its user.
package faults_test

import (
	"flag"
	"os"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

// builtVariable hands the program under test to a run of this binary in another network namespace.
const builtVariable = "FAULTS_PLYARD"

func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 2 && os.Args[1] == "play":
		play(os.Args[2], os.Args[3:])
	case os.Getenv(builtVariable) != "":
		rig.Binary = os.Getenv(builtVariable)
		m.Run()
	default:
		// These tests mostly wait for timeouts, so more run at once than there are cores.
		_ = flag.Set("test.parallel", "4")
		rig.Main(m)
	}
}
