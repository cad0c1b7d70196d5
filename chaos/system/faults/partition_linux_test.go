//go:build system

package faults_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

// markedGroup owns the sockets of the daemon that is to be cut off, which is how the rules know them.
const markedGroup = 54321

// inOwnNetwork reports whether the test has a network namespace to itself. If not, it runs the test
// again in one.
func inOwnNetwork(t *testing.T) bool {
	if os.Getenv(builtVariable) != "" {
		if links := rig.Must(net.Interfaces()); links[0].Flags&net.FlagUp != 0 {
			t.Fatalf("%s is set, but this network is in use", builtVariable)
		}
		system(t, "ip", "link", "set", "lo", "up")
		return true
	}
	rig.NeedRoot(t, "to make a network namespace")
	for _, program := range []string{"ip", "nft", "setpriv"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	t.Parallel()
	again := exec.Command(self(), "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), builtVariable+"="+rig.Binary)
	again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	out, err := again.CombinedOutput()
	if t.Logf("%s", out); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("the run in its own network has not passed: %v", err)
	}
	return false
}

// severable restarts a daemon so that it can be cut off. cut then drops every packet of its
// connections, in both directions and with no word to either end.
func (c cluster) severable(name string) (cut func() (heal func())) {
	system(c.t, "nft", fmt.Sprintf(`add table inet faults
		add chain inet faults sent { type filter hook output priority 0; }
		add chain inet faults received { type filter hook input priority 0; }
		add rule inet faults sent meta skgid %d ct mark set 1`, markedGroup))
	rig.OK(c.t, c.SetBinary(write(c.t, "marked", fmt.Sprintf("#!/bin/sh\nexec setpriv --regid %d --keep-groups '%s' \"$@\"\n", markedGroup, rig.Binary))))
	c.restart(name, nil, func() {})
	rig.OK(c.t, c.SetBinary(rig.Binary))
	return func() func() {
		system(c.t, "nft", "add rule inet faults received ct mark 1 drop")
		return func() { system(c.t, "nft", "flush chain inet faults received") }
	}
}

func TestALeaderThatIsCutOffIsReplaced(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	c := start(t, local.Options{Nodes: 2})
	cut := c.severable("rm-2")
	job := c.jobOn("node-2", 2)
	c.lead("rm-2")
	job.Master()

	heal := cut()
	job.Release(0, 0)
	c.runsAJob("--file", newDataFile(t, 1).path)
	c.statusComesToTell("Failure tolerance: 0")
	rig.Eventually(t, "the user sees the task's end", func() bool { return strings.Contains(job.Stdout(), "task 0 ends") })

	heal()
	c.lead("rm-2")
	job.SucceedsOnce()
	if attempts := job.App().GetAttempts(); len(attempts) != 1 {
		t.Errorf("the partition has cost an attempt: %v", attempts)
	}
}
