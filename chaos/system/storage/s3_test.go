//go:build system

package storage_test

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/s3test"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/storage"
)

// An inS3 is a cluster that stages to a server of its own.
type inS3 struct {
	cluster
	server *s3test.Server
	store  []string // the settings, as flags
}

func TestAClusterThatStagesToS3(t *testing.T) {
	t.Parallel()
	server := s3test.Start(t)
	keys := write(t, "credentials", fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n", server.Config.AccessKeyID, server.Config.SecretAccessKey))
	settings := []string{"file-store", server.Bucket + "/plyard/", "s3-endpoint", server.Config.Endpoint, "s3-credentials", keys}
	options := rig.With(local.Options{Nodes: 2}, local.Replicas, settings...)
	options.Extra[local.All] = local.Extra{Env: map[string]string{"AWS_PROFILE": ""}}
	c := rig.Start(t, options)
	var flags []string
	for pair := range slices.Chunk(settings, 2) {
		flags = append(flags, "--"+pair[0], pair[1])
	}
	for _, scene := range []struct {
		name string
		play func(inS3)
	}{
		{"loses nothing with a leader that dies in an upload", inS3.leaderDies},
		{"rides out an outage and tells of it", inS3.outage},
		{"runs a streaming job in Python from S3 to S3", inS3.streams},
		{"is recovered with its files", inS3.recovers},
	} {
		if !t.Run(scene.name, func(t *testing.T) { scene.play(inS3{cluster{c.For(t), t}, server, flags}) }) {
			return
		}
	}
}

func (c inS3) leaderDies() {
	before := c.finished(c.submit("apples"))
	leader, large := c.Leader(), strings.Repeat("pears", 2<<20) // It has two parts.
	var reached atomic.Bool
	lift := c.server.Impose(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Get("partNumber") != "2" || reached.Swap(true) {
			server.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	defer lift()
	submit := c.submit(large)
	rig.Eventually(c.t, "the leader is halfway", reached.Load)
	rig.OK(c.t, c.Kill(leader))
	c.wantResults(c.finished(submit), large)
	c.wantResults(before, "apples")
	c.Revive()
	c.wantNoFilesOnReplicas()
}

func (c inS3) outage() {
	running := c.Job(2)
	running.AwaitStarts(2)
	lift := c.server.Impose(s3test.Outage)
	defer lift()
	running.Release(0, 0)
	refused := c.submit("plums")
	c.awaitWarning("cannot use the file store", true)
	follower := c.Followers()[0]
	rig.OK(c.t, c.Kill(follower))
	rig.OK(c.t, c.Start(c.t.Context(), follower))
	refused.Exits(1, "cannot use its file store", "S3 is unavailable")

	waiting := c.submit("plums")
	lift()
	running.SucceedsOnce()
	c.wantResults(c.finished(waiting), "plums")
	c.awaitWarning("cannot use the file store", false)
}

func (c inS3) streams() {
	if _, err := exec.LookPath("python3"); err != nil {
		c.t.Skip("needs python3")
	}
	ctx, store, data := c.t.Context(), storage.New(c.server.Config), c.server.Bucket+"/data"
	defer store.Close()
	const lines = 100_000 // Two splits of each file.
	for name, text := range map[string]string{"a.txt": strings.Repeat("to be or not to be\n", lines), "deep/b c.txt": strings.Repeat("that is it\r\n", lines) + "to"} {
		rig.OK(c.t, store.WriteFile(ctx, data+"/in/"+name, []byte(text)))
	}
	// Now and then a request fails, be it the cluster's or the job's.
	var requests atomic.Int64
	defer c.server.Impose(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if requests.Add(1)%7 == 0 {
			s3test.Outage(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	})()
	stream := func(input string) *rig.Command {
		return rig.Launch(c.t, "testdata", append(c.server.Env(), "PLYARD_CONFIG="+c.ConfigPath()), rig.Binary,
			"mapreduce", "stream", "--input", input, "--output", data+"/out", "--split-size", "1MiB", "--reducers", "2", "-o", "json",
			"--file", "map.py", "--mapper", "python3 map.py", "--file", "sum.py", "--reducer", "python3 sum.py")
	}
	stream(data+"/none").Exits(1, "does not exist")
	id := rig.JSON[struct{ ID string }](stream(data + "/in")).ID
	stream(data+"/in").Exits(1, "exists already")

	var names, counts []string
	for _, part := range rig.Must(store.Glob(ctx, data+"/out/*")) {
		if names = append(names, part.Name()); !part.Folder {
			counts = slices.AppendSeq(counts, strings.Lines(string(rig.Must(store.ReadFile(ctx, part.Path, 1<<20)))))
		}
	}
	slices.Sort(counts)
	const want = "be\t200000\nis\t100000\nit\t100000\nnot\t100000\nor\t100000\nthat\t100000\nto\t200001\n"
	if got := strings.Join(counts, ""); got != want || fmt.Sprint(names) != "[_SUCCESS part-00000 part-00001]" {
		c.t.Errorf("%q hold %q", names, got)
	}

	shown := c.Log("rm-1") + c.Log("rm-2") + c.Log("rm-3") + c.Log("node-1") + c.Log("node-2")
	for _, command := range [][]string{{"app", "status", id}, {"app", "events", id}, {"container", "list", "--all", "--app", id}, {"cluster", "status"}} {
		shown += c.Plyard(append(command, "-o", "json")...).Succeeds()
	}
	shown += c.Plyard("logs", id).Exits(0).Stderr() + c.Plyard("run", "--", "env").Succeeds()
	if strings.Contains(shown, c.server.Config.SecretAccessKey) {
		c.t.Error("the secret key is shown")
	}
	c.wantNoFilesOnReplicas()
}

func (c inS3) recovers() {
	done, survivor := c.finished(c.submit("quinces")), c.Leader()
	command := slices.Concat([]string{"cluster", "recover", "-o", "json"}, c.settingsOf(survivor))
	for _, other := range c.Followers() {
		rig.OK(c.t, c.Wipe(other))
	}
	rig.OK(c.t, c.Kill(survivor))
	c.Plyard(command...).Exits(1, "the cluster keeps its files in "+c.server.Bucket+"/plyard:")
	reborn := rig.JSON[rebirth](rig.Launch(c.t, "", c.server.Env(), rig.Binary, append(command, c.store...)...))
	if reborn.MissingFiles != 0 || !strings.HasPrefix(reborn.OldFiles, c.server.Bucket+"/plyard/") || len(filepath.Base(reborn.OldFiles)) < 10 {
		c.t.Fatalf("got %+v", reborn)
	}
	store := storage.New(c.server.Config)
	defer store.Close()
	rig.OK(c.t, store.RemoveAll(c.t.Context(), reborn.OldFiles))
	rig.OK(c.t, c.Start(c.t.Context(), survivor))
	c.Revive()
	c.wantResults(done, "quinces")
}
