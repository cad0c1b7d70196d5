//go:build system

package crashes_test

import (
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

const removalPoint = "rm.remove.unseated"

func TestARemovalThatLosesItsLeaderHalfwayIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Replicas: 5, Nodes: 1})
	leaving, reached := c.Followers()[0], c.Arm(removalPoint)
	c.Plyard("cluster", "remove-replica", leaving).Succeeds()
	if status := c.Plyard("cluster", "status").Succeeds(); !reached() || strings.Contains(status, leaving) {
		t.Errorf("the leader was killed: %t; %s should be gone from:\n%s", reached(), leaving, status)
	}
}
