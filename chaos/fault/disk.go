package fault

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rpc/wait"
)

// diskSize takes up only what is written, and leaves more than the daemons' default reserves.
const diskSize = "2G"

// A disk is a file system in a file, mounted on a daemon's data folder.
type disk struct{ dir string }

func (s *Stage) mountDisks(members []local.Process) error {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return errors.New("disks of its own need root on Linux")
	}
	for _, program := range []string{"mkfs.ext4", "mount", "umount", "fsfreeze", "fallocate"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s is not installed", program)
		}
	}
	s.disks = map[string]*disk{}
	for _, p := range members {
		d := &disk{s.cluster.DataDir(p.Name)}
		if err := d.mount(); err != nil {
			return err
		}
		s.disks[p.Name] = d
	}
	return nil
}

// mount leaves in the folder what was there. The file system lasts until it is unmounted.
func (d *disk) mount() error {
	image := d.dir + ".disk"
	defer os.Remove(image)
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return err
	}
	if err := run("mkfs.ext4", "-q", "-m", "0", "-J", "size=8", "-E", "lazy_itable_init=1", "-d", d.dir, image, diskSize); err != nil {
		return err
	}
	return run("mount", "-o", "loop,noatime,noinit_itable", image, d.dir)
}

func (d *disk) unmount() error { return run("umount", "--lazy", d.dir) }

func run(program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C is for the drill, which then needs these.
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(out))
	}
	return nil
}

func fullDisk(_ context.Context, s *Stage, hit strike) (heal, error) {
	filler := filepath.Join(s.disks[hit.daemons[0]].dir, "filler")
	_ = run("fallocate", "--length", diskSize, filler) // It fails for lack of room, and keeps what it got.
	empty := func(context.Context) error { return os.Remove(filler) }
	file, err := os.OpenFile(filler, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for crumb := make([]byte, 4096); err == nil; {
		_, err = file.Write(crumb)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		return nil, errors.Join(err, os.Remove(filler))
	}
	return empty, nil
}

// betweenStalls is long enough for the writes that have been waiting.
const betweenStalls = 50 * time.Millisecond

func slowDisk(_ context.Context, s *Stage, hit strike) (heal, error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() {
		var err error
		for again := true; again; again = err == nil && wait.For(ctx, betweenStalls) {
			err = s.disks[hit.daemons[0]].stall(ctx, hit.By)
		}
		done <- err
	}()
	return func(context.Context) error {
		cancel()
		return <-done
	}, nil
}

// stall blocks every write. A shell thaws the disk when its input ends, so even if the drill is killed.
func (d *disk) stall(ctx context.Context, length time.Duration) error {
	shell := exec.Command("sh", "-c", `fsfreeze --freeze "$0" && { read -r _; fsfreeze --unfreeze "$0"; }`, d.dir)
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := shell.StdinPipe()
	if err = cmp.Or(err, shell.Start()); err != nil {
		return err
	}
	wait.For(ctx, length)
	if err := errors.Join(input.Close(), shell.Wait()); err != nil {
		return fmt.Errorf("fsfreeze: %w", err)
	}
	return nil
}
