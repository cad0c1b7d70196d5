package cgroup

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
)

const (
	cpuPeriodMicros = 100_000

	// removePatience covers the moment between a process's leaving the list of members and its
	// letting go of the cgroup.
	removePatience = 5 * time.Second
)

// isGone recognises a cgroup that was removed before, or while, its file was read.
func isGone(err error) bool {
	return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENODEV)
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func write(dir, name, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

func readWords(dir, name string) ([]string, error) {
	text, err := os.ReadFile(filepath.Join(dir, name))
	return strings.Fields(string(text)), err
}

// readNumber returns the n-th word of a file, or zero if that is missing, "max" or negative.
func readNumber(dir, name string, n int) uint64 {
	words, _ := readWords(dir, name)
	if n >= len(words) {
		return 0
	}
	number, _ := strconv.ParseUint(words[n], 10, 64)
	return number
}

// readCounter returns the number that follows a key in a file, if it is there.
func readCounter(dir, name, key string) (uint64, bool) {
	words, _ := readWords(dir, name) // A group that is gone has no words.
	i := slices.Index(words, key)
	if i < 0 || i+1 == len(words) {
		return 0, false
	}
	number, err := strconv.ParseUint(words[i+1], 10, 64)
	return number, err == nil
}

func subfolders(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if isGone(err) {
		return nil, nil
	}
	var names []string
	for _, e := range entries {
		if e.IsDir() {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// removeDirs removes a cgroup along with any that its members made below it.
func removeDirs(dir string) error {
	if err := syscall.Rmdir(dir); err == nil || isGone(err) {
		return nil
	}
	below, err := subfolders(dir)
	for _, name := range below {
		err = errors.Join(err, removeDirs(filepath.Join(dir, name)))
	}
	if err != nil || !exists(dir, ".") {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), removePatience)
	defer cancel()
	_ = proc.Until(ctx, func() bool { // The last failure says more than the timeout.
		err = syscall.Rmdir(dir)
		return !errors.Is(err, syscall.EBUSY)
	})
	if err != nil && !isGone(err) {
		return &os.PathError{Op: "remove cgroup", Path: dir, Err: err}
	}
	return nil
}

// identify turns a cgroup's pids into identities. It lists them again afterwards, since a pid may
// have passed to a stranger in between, and it starts over if all that it had listed have left:
// they may have left children.
func identify(list func() ([]int, error)) ([]proc.ID, error) {
	pids, err := list()
	for err == nil && len(pids) > 0 {
		var found []proc.ID
		for _, pid := range pids {
			info, err := proc.Lookup(pid)
			if err == nil {
				found = append(found, info.ID)
			} else if !errors.Is(err, proc.ErrGone) {
				return nil, err
			}
		}
		before := pids
		if pids, err = list(); err != nil {
			break
		}
		slices.Sort(pids)
		found = slices.DeleteFunc(found, func(id proc.ID) bool {
			_, stayed := slices.BinarySearch(pids, id.PID)
			return !stayed
		})
		if len(found) > 0 || slices.Equal(before, pids) {
			return found, nil
		}
	}
	if isGone(err) {
		return nil, nil
	}
	return nil, err
}
