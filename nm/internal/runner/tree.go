package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/cgroup"
	"github.com/plyard/plyard/nm/internal/record"
	"github.com/plyard/plyard/rpc/ids"
)

// A treeRecord leads a Runner to its cgroups, from whichever cgroup it is started. It is written
// before the tree is made.
type treeRecord struct {
	BootID string      `json:"bootId"`
	Tree   cgroup.Path `json:"tree"`
	Dir    string      `json:"dir,omitempty"` // The folder that it was written in.
}

func (r *Runner) treeFile() string { return filepath.Join(r.config.Dir, treeFile) }

func (r *Runner) loadTree() error {
	stored, err := record.Read[treeRecord](r.treeFile())
	if errors.Is(err, record.ErrUnreadable) {
		return fmt.Errorf("%w; delete the file and start the NodeManager again, which keeps its containers", err)
	}
	if stored != nil && stored.BootID == r.bootID && !isAnotherFolder(stored.Dir, r.config.Dir) {
		r.tree = stored.Tree
	}
	return err
}

// isAnotherFolder tells a copied folder from a moved one. A copy that took its original's tree for
// its own would kill all that runs there.
func isAnotherFolder(origin, own string) bool {
	a, errA := os.Stat(origin)
	b, errB := os.Stat(own)
	return errA == nil && errB == nil && !os.SameFile(a, b)
}

// prepareTree keeps the old tree while containers run in it. Otherwise it starts afresh, so that a
// changed setting takes effect.
func (r *Runner) prepareTree() error {
	occupied := false
	for _, c := range r.unfinished() {
		occupied = true
		if r.tree == nil && c.claim.Cgroup != nil {
			r.tree = c.claim.Cgroup.Child("..") // The record of the tree was deleted.
		}
	}
	if !occupied {
		if err := r.removeTree(); err != nil {
			r.log.Warn("cannot remove the cgroups of an earlier run", "error", err)
		}
		r.tree = nil
	}
	if r.config.Cgroups == CgroupsOff {
		r.unenforced = "cgroups are turned off"
	} else if err := r.makeTree(); errors.Is(err, ErrNoCgroups) && r.config.Cgroups == CgroupsPreferred {
		r.unenforced = err.Error()
	} else if err != nil {
		return err
	}
	r.sweep()
	return nil
}

func (r *Runner) makeTree() error {
	tree := r.tree
	if tree == nil {
		parent, err := cgroup.Parent(r.config.CgroupParent)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrNoCgroups, err)
		}
		// The folder tells apart nodes of the same name in different clusters.
		folder := sha256.Sum256([]byte(r.config.Dir))
		tree = parent.Child(fmt.Sprintf("plyard-%.64s-%x", url.PathEscape(string(r.config.Name)), folder[:6]))
	}
	// Writing only a change lets a NodeManager restart on a full disk.
	current := &treeRecord{BootID: r.bootID, Tree: tree, Dir: r.config.Dir}
	if stored, _ := record.Read[treeRecord](r.treeFile()); !reflect.DeepEqual(stored, current) {
		if err := record.Write(r.treeFile(), current); err != nil {
			return err
		}
	}
	crashpoint.Reach("nm.open.recorded")
	if err := tree.MakeTree(); err != nil {
		return fmt.Errorf("%w: %w", ErrNoCgroups, err)
	}
	r.tree = tree
	return nil
}

// sweep destroys the cgroups that belong to no unfinished container.
func (r *Runner) sweep() {
	if r.tree == nil {
		return
	}
	ctx, cancel := context.WithTimeout(r.ctx, killPatience)
	defer cancel()
	names, err := r.tree.Children()
	for _, name := range names {
		if c, ok := r.containers[ids.Container(name)]; !ok || isClosed(c.ended) {
			err = errors.Join(err, r.tree.Child(name).Destroy(ctx))
		}
	}
	if err != nil {
		r.log.Warn("cannot remove every orphaned cgroup", "error", err)
	}
}

func (r *Runner) removeTree() error {
	if r.tree == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), killPatience)
	defer cancel()
	return r.tree.RemoveTree(ctx)
}
