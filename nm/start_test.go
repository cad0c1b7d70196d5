package nm

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func tarOf(name, content string) []byte {
	var file bytes.Buffer
	w := tar.NewWriter(&file)
	_ = w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))})
	must(w.Write([]byte(content)))
	_ = w.Close()
	return file.Bytes()
}

func TestATaskGetsItsFilesAndLeavesItsResults(t *testing.T) {
	n := newNode(t).up()
	command := n.script(`./bin/tool; cat "a lib/inner"; echo oops >&2; mkdir -p out/locked; echo kept > out/locked/result; chmod 500 out/locked; exit 7`)
	command.Files, command.Outputs = []string{"bin/tool", "a lib"}, []string{"out/**"}
	id := n.run(command,
		n.stage(&pb.File{Name: "bin/tool", Executable: true}, []byte("#!/bin/sh\necho tool")),
		n.stage(&pb.File{Name: "a lib", Archive: true}, tarOf("inner", "unpacked")))

	results := n.ended(id, "exited with status 7").GetResults()
	if stdout, stderr := n.stored(results.GetStdout()), n.stored(results.GetStderr()); stdout != "tool\nunpacked" || stderr != "oops\n" {
		t.Errorf("the logs are %q and %q", stdout, stderr)
	}
	expectText(t, n.stored(results.GetOutputs()), "out/locked/result", "kept")
	n.awaitClean()
}

func TestASilentTaskStoresNothing(t *testing.T) {
	n := newNode(t).up()
	report := n.ended(n.run(&pb.Command{Argv: []string{"true"}, Outputs: []string{"*"}}), "exited with status 0")
	if results := report.GetResults(); !report.GetStarted() || results.String() != "" {
		t.Errorf("the report is %v", report)
	}
}

func TestTheEnvironmentIsLayered(t *testing.T) {
	n := newNode(t).up()
	id := n.run(&pb.Command{Argv: []string{"env"}, Env: map[string]string{"USER": "mine", "TEXT": `é "$x"`, pb.EnvNode: "forged"}})
	env := n.stored(n.ended(id, "exited with status 0").GetResults().GetStdout())
	folder := filepath.Join(n.config.DataDir, "containers", string(id))
	expectText(t, env, "PATH="+os.Getenv("PATH"), "HOME="+folder+"/work\n", "TMPDIR="+folder+"/tmp\n", "USER=mine\n", `TEXT=é "$x"`,
		"PLYARD_NODE=node-1\n", "PLYARD_TASK_TOKEN=token\n", "PLYARD_CONTAINER_ID="+string(id), "PLYARD_CA_CERT=-----BEGIN")
	if strings.Contains(env, "NODE_SECRET") || strings.Contains(env, pb.EnvMasterToken) {
		t.Errorf("too much reached the task:\n%s", env)
	}
}

func builtin(g *pb.Grant) { g.Master = &pb.Grant_Builtin{Builtin: "shell"} }

func TestAMasterStartsFromItsGrant(t *testing.T) {
	n := newNode(t).up()
	got := n.stored(n.ended(n.grant(builtin), "exited with status 0").GetResults().GetStdout())
	expectText(t, got, fmt.Sprintln("shell", os.Getuid(), app.Attempt(1), "token", n.address))
}

func TestAnotherAccountReachesItsFilesAndNothingElse(t *testing.T) {
	needRootOnLinux(t)
	n := newNode(t)
	n.config.RunAs = ""
	above := filepath.Dir(n.config.DataDir)
	check(t, os.Chmod(above, 0o700))
	n.refuses("may not pass through " + above)
	check(t, os.Chmod(above, 0o711))
	n.up()

	command := n.script(`cat lib/inner > "$TMPDIR/copy" && echo more >> dir/file && touch dir/new && cat "$TMPDIR/copy" && cd ../../.. &&
		! cat credentials/key.pem && ! ls state && ! ls runner && ! touch containers/x`)
	command.Files = []string{"lib", "dir/file"}
	id := n.run(command, n.stage(&pb.File{Name: "lib", Archive: true}, tarOf("inner", "unpacked")), n.stage(&pb.File{Name: "dir/file"}, []byte("text")))
	expectText(t, n.stored(n.ended(id, "exited with status 0").GetResults().GetStdout()), "unpacked")

	// The test's binary lies in a folder that is closed to nobody.
	got := n.stored(n.ended(n.grant(builtin), "exited with status 0").GetResults().GetStdout())
	expectText(t, got, "shell "+must(user.Lookup("nobody")).Uid)
}

func TestAStartHappensOnce(t *testing.T) {
	n := newNode(t).up()
	n.with(func() { n.keepEnded = true })
	command := n.script("note start")
	id := n.run(command)
	check(t, n.start(id, command))
	n.ended(id, "exited with status 0")
	n.stop()
	n.up()
	check(t, n.start(id, command))
	expectCode(t, n.start(id, n.script("note other")), codes.AlreadyExists)

	n.with(func() { delete(n.grants, id) })
	n.awaitClean()
	expectCode(t, n.start(id, command), codes.NotFound)
	if starts := n.notes("start"); starts != 1 {
		t.Errorf("it started %d times", starts)
	}
}

func TestAStartWaitsForItsGrantButNotForEver(t *testing.T) {
	n := newNode(t).up()
	early := make(chan error)
	go func() { early <- n.start(app.Attempt(1).Container(1), n.script("exit 3")) }()
	n.until("some time has passed", func() bool { return len(n.heartbeats) > 1 })
	id := n.grant()
	check(t, <-early)
	n.ended(id, "exited with status 3")
	expectCode(t, n.start(app.Attempt(1).Container(99), n.script("")), codes.NotFound)
}

func TestAtASlowPaceAStartWithoutAGrantIsStillRefused(t *testing.T) {
	n := newNode(t)
	n.pace = durationpb.New(time.Hour)
	n.up()
	n.until("it keeps the pace", func() bool { return len(n.heartbeats) > 1 })
	expectCode(t, n.start(app.Attempt(1).Container(99), n.script("")), codes.NotFound)
}

func TestAStartIsRefusedToTheWrongCaller(t *testing.T) {
	n := newNode(t).up()
	id := n.grant(func(g *pb.Grant) { g.AttemptId = string(app.Attempt(2)) })
	for _, c := range []struct {
		caller  pb.ContainerServiceClient
		id      ids.Container
		command *pb.Command
		want    codes.Code
	}{
		{n.master(), id, n.script(""), codes.Aborted},
		{n.as(auth.RoleMaster, ids.NewApp(epoch, 2).Attempt(2)), id, n.script(""), codes.PermissionDenied},
		{n.as(auth.RoleTask, app.Attempt(2)), id, n.script(""), codes.PermissionDenied},
		{n.as(auth.RoleMaster, app.Attempt(2)), id, &pb.Command{}, codes.InvalidArgument},
		{n.as(auth.RoleMaster, app.Attempt(2)), "../state", n.script(""), codes.InvalidArgument},
	} {
		_, err := c.caller.StartContainer(n.context(), &pb.StartContainerRequest{ContainerId: string(c.id), Command: c.command})
		expectCode(t, err, c.want)
	}
}

func TestAFailedStartSaysWhoseFaultItIs(t *testing.T) {
	n := newNode(t).up()
	ending := n.ended(n.run(&pb.Command{Argv: []string{"no-such-program"}}), `could not start: "no-such-program"`).GetEnding()
	if !ending.GetNeverRan() || ending.ShellStatus() != 127 {
		t.Errorf("the ending is %v", ending)
	}

	command := &pb.Command{Argv: []string{"true"}, Files: []string{"lib"}}
	n.ended(n.run(command, n.stage(&pb.File{Name: "lib", Archive: true}, []byte("not an archive"))), `could not start: the file "lib"`)
	n.awaitClean()

	folders := filepath.Join(n.config.DataDir, "containers")
	check(t, os.Remove(folders))
	if ending := n.ended(n.run(n.script("")), "could not be run by its node: make its folder").GetEnding(); !ending.GetNeverRan() {
		t.Errorf("the ending is %v", ending)
	}
}

func TestTasksFindTheirMasterAndMastersTheReplicas(t *testing.T) {
	n := newNode(t).up()
	master := must(n.as(auth.RoleTask, app.Attempt(1)).FindMaster(n.context(), &pb.FindMasterRequest{}))
	replicas := must(n.master().FindReplicas(n.context(), &pb.FindReplicasRequest{}))
	expectText(t, fmt.Sprint(master.GetAddress(), replicas.GetAddresses()), "master:1", n.address)
}
