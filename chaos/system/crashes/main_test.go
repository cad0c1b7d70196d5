//go:build system

// Package crashes_test kills and freezes processes under running jobs, and holds the cluster to its promise.
package crashes_test

import (
	"flag"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

func TestMain(m *testing.M) {
	rig.Must(0, flag.Set("test.parallel", "4")) // These tests mostly wait. The command line, parsed later, wins.
	rig.Main(m)
}
