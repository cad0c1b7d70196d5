package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPeerThatCannotStartSaysWhyAndHowToGoWithoutIt(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "broken")
	if err := os.WriteFile(broken, []byte("#!/bin/sh\necho unsupported architecture >&2; exit 3\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	b := &testbed{Setup: Setup{Etcd: broken, Srun: broken}, dir: t.TempDir()}

	peer, err := b.startEtcd(t.Context())
	defer peer.stop()
	if want := `start etcd: a member has ended with exit status 3; its log ends: unsupported architecture; to measure without it, pass --etcd ""`; fmt.Sprint(err) != want {
		t.Errorf("got the error %v, want %s", err, want)
	}
	if _, err = b.startSlurm(t.Context()); !strings.HasSuffix(fmt.Sprint(err), `slurm-wlm-basic-plugins; to measure without it, pass --srun ""`) {
		t.Errorf("got the error %v, want what Slurm lacks and how to go without it", err)
	}
}
