package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/containerd/cgroups/v3/cgroup2"
	"golang.org/x/sys/unix"
)

// On v2 a cgroup that passes controllers down may hold no process itself. Those that a delegated
// parent holds move to this child of it, and back when the last tree is removed.
const leafName = "plyard.processes"

// moveRounds bounds the chase after processes that fork while they are being moved.
const moveRounds = 100

const delegationAdvice = "run under `systemd-run --scope -p Delegate=yes`, or name the cgroup of another unit with Delegate=yes as the parent"

var neededV2 = []string{"cpu", "memory", "pids"}

// placeV2 takes a cgroup as in /proc/self/cgroup or as a folder.
func placeV2(cgroup string) string { return path.Join("/", strings.TrimPrefix(cgroup, mountPoint)) }

func parentV2(delegated string) (Path, error) {
	place := placeV2(delegated)
	if delegated == "" {
		own, err := cgroup2.NestedGroupPath("")
		if err != nil {
			return nil, fmt.Errorf("find this process's cgroup: %w", err)
		}
		if place = own; path.Base(own) == leafName {
			place = path.Dir(own)
		}
	}
	p := Path{unified: place}
	offered, err := readWords(p.dir(unified), "cgroup.controllers")
	if err != nil {
		return nil, fmt.Errorf("there is no cgroup %s: %w", p, err)
	}
	if delegated == "" && place != "/" && managedBySystemd(p.dir(unified)) {
		return nil, fmt.Errorf("systemd has not delegated cgroup %s: %s", p, delegationAdvice)
	}
	for _, controller := range neededV2 {
		if !slices.Contains(offered, controller) {
			return nil, fmt.Errorf("cgroup %s lacks the %s controller: %s", p, controller, delegationAdvice)
		}
	}
	return p, nil
}

// managedBySystemd reports whether systemd runs and has not marked dir as handed over.
func managedBySystemd(dir string) bool {
	for _, mark := range []string{"user.delegate", "trusted.delegate"} {
		if _, err := unix.Getxattr(dir, mark, nil); err == nil {
			return false
		}
	}
	return exists("/run/systemd", "system")
}

func makeTreeV2(tree string) error {
	parent := filepath.Dir(tree)
	return whileLocked(parent, func() error {
		if err := mkdir(tree); err != nil {
			return fmt.Errorf("%w: %s", err, delegationAdvice)
		}
		err := passControllersDown(parent)
		for round := 0; errors.Is(err, syscall.EBUSY) && round < moveRounds; round++ {
			if err = moveProcesses(parent, filepath.Join(parent, leafName)); err == nil {
				err = passControllersDown(parent)
			}
		}
		if err != nil {
			return errors.Join(err, os.Remove(tree))
		}
		return passControllersDown(tree)
	})
}

// restoreParentV2 leaves a parent as makeTreeV2 found it, once nothing else lies below it.
func restoreParentV2(parent string) error {
	if !exists(parent, leafName) {
		return nil
	}
	return whileLocked(parent, func() error {
		if below, err := subfolders(parent); err != nil || !slices.Equal(below, []string{leafName}) {
			return err
		}
		if err := write(parent, "cgroup.subtree_control", "-cpu -memory -pids -io"); err != nil {
			return err
		}
		leaf := filepath.Join(parent, leafName)
		var err error = syscall.EBUSY
		for round := 0; errors.Is(err, syscall.EBUSY) && round < moveRounds; round++ {
			if err = moveProcesses(leaf, parent); err == nil {
				err = os.Remove(leaf)
			}
		}
		return err
	})
}

// passControllersDown turns on, in one step, those of our controllers that dir has and does not pass on yet.
func passControllersDown(dir string) error {
	offered, err := readWords(dir, "cgroup.controllers")
	if err != nil {
		return err
	}
	passed, err := readWords(dir, "cgroup.subtree_control")
	if err != nil {
		return err
	}
	var changes []string
	for _, controller := range offered {
		if (controller == "io" || slices.Contains(neededV2, controller)) && !slices.Contains(passed, controller) {
			changes = append(changes, "+"+controller)
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return write(dir, "cgroup.subtree_control", strings.Join(changes, " "))
}

func moveProcesses(from, to string) error {
	if err := mkdir(to); err != nil {
		return err
	}
	pids, err := readWords(from, "cgroup.procs")
	if err != nil {
		return err
	}
	for _, pid := range pids {
		if err := write(to, "cgroup.procs", pid); err != nil && !errors.Is(err, syscall.ESRCH) {
			return err
		}
	}
	return nil
}

// whileLocked keeps NodeManagers that share a parent from rearranging it at the same time.
func whileLocked(dir string, do func() error) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX); err != nil {
		return &os.PathError{Op: "lock", Path: dir, Err: err}
	}
	return do()
}
