package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/containerd/cgroups/v3"
)

const mountPoint = "/sys/fs/cgroup"

// Parent returns the cgroup below which this process may make its own: the delegated one, given as
// in /proc/self/cgroup or as a folder, or else the one it is in.
func Parent(delegated string) (Path, error) {
	switch cgroups.Mode() {
	case cgroups.Unified:
		return parentV2(delegated)
	case cgroups.Unavailable:
		return nil, fmt.Errorf("no cgroups are mounted at %s", mountPoint)
	default:
		return parentV1(delegated)
	}
}

// MakeTree makes p, directly below a Parent, as a home for groups. It may exist already.
func (p Path) MakeTree() error {
	if p.isV2() {
		return makeTreeV2(p.dir(unified))
	}
	for _, hierarchy := range p.hierarchies() {
		if err := mkdir(p.dir(hierarchy)); err != nil {
			return errors.Join(err, p.remove())
		}
	}
	return nil
}

// RemoveTree kills every process in the tree, and undoes MakeTree.
func (p Path) RemoveTree(ctx context.Context) error {
	names, err := p.Children()
	for _, name := range names {
		err = errors.Join(err, p.Child(name).Destroy(ctx))
	}
	if err != nil {
		return err
	}
	if err := p.remove(); err != nil || !p.isV2() {
		return err
	}
	return restoreParentV2(filepath.Dir(p.dir(unified)))
}

// Children names the cgroups directly below p, even those that are only partly made or removed.
func (p Path) Children() ([]string, error) {
	var names []string
	for hierarchy := range p {
		found, err := subfolders(p.dir(hierarchy))
		if err != nil {
			return nil, err
		}
		names = append(names, found...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Create makes a group at p, directly below a tree.
func (p Path) Create(limits Limits) (Group, error) {
	create := createV1
	if p.isV2() {
		create = createV2
	}
	g, err := create(p, limits)
	if err != nil {
		return nil, fmt.Errorf("create cgroup %s: %w", p, errors.Join(err, p.remove()))
	}
	return g, nil
}

// Open returns the group at p. One that does not exist has no members.
func (p Path) Open() (Group, error) {
	if p.isV2() {
		return openV2(p)
	}
	return openV1(p), nil
}

// Entrances returns the files by which a thread that is about to exec joins the group at p: it writes 0 to each.
// On v1 it moves alone. For a whole process the kernel first waits for every core, which takes longer than
// all the rest of a start.
func (p Path) Entrances() (files []string) {
	list := "tasks"
	if p.isV2() {
		list = "cgroup.procs"
	}
	for _, hierarchy := range p.hierarchies() {
		files = append(files, filepath.Join(p.dir(hierarchy), list))
	}
	return files
}

// Destroy kills whatever is in the group at p, and removes it.
func (p Path) Destroy(ctx context.Context) error {
	// The kernel removes only an empty one, as most are. On v1 it is this hierarchy that lists the members.
	if !p.isV2() && syscall.Rmdir(p.dir("pids")) == nil {
		return p.remove()
	}
	g, err := p.Open()
	if err != nil {
		return err
	}
	if err := g.Kill(ctx); err != nil {
		return fmt.Errorf("cgroup %s: %w", p, err)
	}
	return g.Remove()
}

func (p Path) dir(hierarchy string) string {
	if hierarchy == unified {
		return filepath.Join(mountPoint, p[hierarchy])
	}
	return filepath.Join(mountPoint, hierarchy, p[hierarchy])
}

func (p Path) remove() error {
	var err error
	for hierarchy := range p {
		err = errors.Join(err, removeDirs(p.dir(hierarchy)))
	}
	return err
}

func mkdir(dir string) error {
	if err := os.Mkdir(dir, 0o755); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}
