//go:build system

// Package crashes_test kills and freezes processes under running jobs, and holds the cluster to its promise.
package crashes_test

import (
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
