//go:build system

package crashes_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

// A stage is a stretch of a job's life. A point kills only the first process to reach it, and masters and
// tasks pass the same points, so it is armed anew for each stage that has it.
type stage int

const (
	opening stage = 1 << iota // Files are staged, the job is submitted, its master and its first tasks start.
	turning                   // Those tasks end, and the last is granted and started.
	closing                   // The master finishes the job, and ends.
)

var jobPoints = map[crashpoint.Point]stage{
	"rm.blob.received":      opening | turning,
	"rm.blob.synced":        opening | turning,
	"rm.blob.renamed":       opening | turning,
	"rm.upload.leased":      opening | turning,
	"rm.upload.kept":        opening | turning,
	"rm.upload.secured":     opening | turning,
	"rm.submit.staged":      opening,
	"rm.submit.committed":   opening,
	"rm.grant.decided":      opening | turning,
	"rm.grant.committed":    opening | turning,
	"rm.grant.pushed":       opening | turning | closing,
	"rm.register.committed": opening,
	"rm.commit.received":    opening | turning,
	"rm.commit.committed":   opening | turning,
	"rm.report.received":    opening | turning | closing,
	"rm.report.committed":   opening | turning | closing,
	"rm.finish.received":    closing,
	"rm.finish.committed":   closing,

	"nm.record.decided":    opening | turning,
	"nm.record.saved":      opening | turning,
	"nm.start.answering":   opening | turning,
	"nm.start.accepted":    opening | turning,
	"nm.start.downloading": opening,
	"nm.cache.downloaded":  opening,
	"nm.cache.unpacked":    opening,
	"nm.cache.stored":      opening,
	"nm.start.placed":      opening | turning,
	"nm.start.localised":   opening | turning,
	"nm.start.prepared":    opening | turning,
	"nm.start.launched":    opening | turning,
	"nm.start.running":     opening | turning,
	"nm.finish.recorded":   turning | closing,
	"nm.finish.ended":      turning | closing,
	"nm.finish.uploading":  turning | closing,
	"nm.finish.stored":     turning | closing,
	"nm.finish.reported":   turning | closing,
	"nm.remove.gone":       turning | closing,
	"nm.remove.forgotten":  turning | closing,
	"nm.remove.renamed":    turning | closing,
	"nm.remove.unclaimed":  turning | closing,

	"shim.start.launched":    opening | turning,
	"shim.start.claimed":     opening | turning,
	"shim.start.forked":      opening | turning,
	"shim.start.running":     opening | turning,
	"starter.start.forked":   opening | turning,
	"starter.start.confined": opening | turning,
	"shim.finish.ended":      turning | closing,
	"shim.finish.emptied":    turning | closing,
	"shim.finish.recorded":   turning | closing,
}

var (
	stopPoints = []crashpoint.Point{
		"rm.kill.committed", "rm.grant.pushed", "nm.record.decided", "nm.record.saved", "nm.stop.intended", "nm.stop.signalled",
		"shim.finish.ended", "nm.finish.ended", "rm.report.received",
	}
	resizePoints = []crashpoint.Point{
		"rm.resize.committed", "rm.grant.pushed", "nm.resize.applied", "rm.report.received", "rm.report.committed",
	}
	failoverPoints = []crashpoint.Point{"nm.connect.fenced"}
)

func victimAt(point crashpoint.Point) string {
	victim, _, _ := strings.Cut(string(point), ".")
	return victim
}

// crashAt arms a point, takes a step, and waits for the death. A node is brought back at once, since its
// containers can go no further without it. A replica stays dead until the step is done.
func crashAt(t *testing.T, c *rig.Cluster, point crashpoint.Point, step func(), done func() bool) {
	t.Helper()
	reached := c.Arm(point)
	step()
	rig.Eventually(t, "a process has reached "+string(point), reached)
	if victimAt(point) == "rm" || victimAt(point) == "nm" {
		rig.Eventually(t, "a daemon has died", func() bool {
			return slices.ContainsFunc(rig.Must(c.Processes()), func(p local.Process) bool { return !p.Running })
		})
	}
	if victimAt(point) == "nm" {
		c.Revive()
	}
	rig.Eventually(t, "the step is done", done)
	c.Revive()
}
