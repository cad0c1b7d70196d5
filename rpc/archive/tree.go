package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
)

// Bounds on names. The first two are Linux's own.
const (
	maxPathBytes = 4095
	maxNameBytes = 255
	maxDepth     = 128
)

// A tree is the shape of an archive as read so far. It judges each entry against the earlier ones
// without looking at a disk, which is why Check and Unpack agree.
type tree struct {
	limits  Limits
	entries int
	top     *node
}

type node struct {
	kind     kind
	perm     fs.FileMode      // Of a folder.
	modified time.Time        // Of a folder.
	target   string           // Of a symbolic link.
	children map[string]*node // Of a folder.
}

// A step is an accepted entry, under a clean name whose folders came in earlier steps.
type step entry

func newTree(limits Limits) *tree {
	return &tree{limits: limits.withDefaults(), top: newFolder()}
}

func newFolder() *node {
	return &node{kind: kindFolder, perm: 0o755, children: map[string]*node{}}
}

// read adds the file's entries to the tree, and hands do the steps that unpack them.
func (t *tree) read(ctx context.Context, file string, do func(step) error) error {
	bytesLeft, over := t.limits.MaxBytes, t.limits.tooManyBytes()
	return readEntries(ctx, file, t.limits, func(e entry) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		e.body = content{e.name, &meter{ctx: ctx, r: e.body, left: &bytesLeft, over: over}}
		steps, err := t.add(e)
		if err != nil {
			return invalid(e.name, err)
		}
		for _, s := range steps {
			if err := do(s); errors.Is(err, ErrInvalid) {
				return err
			} else if err != nil {
				return fmt.Errorf("entry %.200q: %w", e.name, err)
			}
		}
		return nil
	})
}

// add records an entry and returns the steps it takes, or says what is wrong with it.
func (t *tree) add(e entry) ([]step, error) {
	parts, err := splitName(e.name)
	switch {
	case err != nil:
		return nil, err
	case e.kind == kindSpecial:
		return nil, errors.New("it is a device, FIFO or socket; pack only files, folders and links")
	case e.kind == kindSymlink && (e.target == "" || len(e.target) > maxPathBytes || strings.Contains(e.target, "\x00")):
		return nil, fmt.Errorf("a symbolic link needs a target of 1 to %d bytes, none of them zero", maxPathBytes)
	case len(parts) == 0 && e.kind != kindFolder:
		return nil, errors.New("it has no name")
	}
	e.name = strings.Join(parts, "/")

	if e.kind == kindFolder {
		folder, steps, err := t.makeFolders(parts)
		if err != nil {
			return nil, err
		}
		folder.perm, folder.modified = e.perm, e.modified
		return steps, t.count(max(len(steps), 1))
	}

	if e.kind == kindHardLink {
		if e, err = t.resolveHardLink(e); err != nil {
			return nil, err
		}
	}
	base := parts[len(parts)-1]
	folder, steps, err := t.makeFolders(parts[:len(parts)-1])
	if err != nil {
		return nil, err
	}
	if old := folder.children[base]; old != nil && old.kind == kindFolder {
		return nil, errors.New("an earlier entry is a folder of the same name")
	}
	n := &node{kind: kindFile}
	if e.kind == kindSymlink {
		n = &node{kind: kindSymlink, target: e.target}
	}
	folder.children[strings.Clone(base)] = n
	steps = append(steps, step(e))
	return steps, t.count(len(steps))
}

func (t *tree) count(entries int) error {
	if t.entries += entries; t.entries > t.limits.MaxEntries {
		return t.limits.tooManyEntries()
	}
	return nil
}

// makeFolders returns the folder at a path, and a step for each folder on the way that is new.
func (t *tree) makeFolders(parts []string) (*node, []step, error) {
	var steps []step
	at := t.top
	for i, part := range parts {
		next := at.children[part]
		switch {
		case next == nil:
			next = newFolder()
			at.children[strings.Clone(part)] = next
			steps = append(steps, step{kind: kindFolder, name: strings.Join(parts[:i+1], "/")})
		case next.kind == kindSymlink:
			return nil, nil, fmt.Errorf("it would be written through the symbolic link %.200q; pack it under its real path", strings.Join(parts[:i+1], "/"))
		case next.kind != kindFolder:
			return nil, nil, fmt.Errorf("it needs %.200q to be a folder, but an earlier entry made that a file", strings.Join(parts[:i+1], "/"))
		}
		at = next
	}
	return at, steps, nil
}

// resolveHardLink cleans a hard link's target. A hard link to a symbolic link becomes a copy of it.
func (t *tree) resolveHardLink(e entry) (entry, error) {
	parts, err := splitName(e.target)
	if err != nil {
		return e, fmt.Errorf("it is a hard link to %.200q: %w", e.target, err)
	}
	at := t.top
	for _, part := range parts {
		if at = at.children[part]; at == nil {
			break
		}
	}
	switch {
	case at == nil || at.kind == kindFolder:
		return e, fmt.Errorf("it is a hard link to %.200q, which is not an earlier file of the archive", e.target)
	case at.kind == kindSymlink:
		e.kind, e.target = kindSymlink, at.target
	default:
		e.target = strings.Join(parts, "/")
	}
	return e, nil
}

// splitName returns the parts of a relative path, without empty ones and dots.
func splitName(name string) ([]string, error) {
	if len(name) > maxPathBytes {
		return nil, fmt.Errorf("the path passes the limit of %d bytes", maxPathBytes)
	}
	parts := slices.DeleteFunc(strings.Split(name, "/"), func(p string) bool { return p == "" || p == "." })
	switch {
	case strings.HasPrefix(name, "/"):
		return nil, errors.New("the path is absolute; use one relative to the folder")
	case slices.Contains(parts, ".."):
		return nil, errors.New(`the path has ".." and could escape its folder; use one that stays inside`)
	case strings.Contains(name, "\x00"):
		return nil, errors.New("the path has a zero byte")
	case len(parts) > maxDepth:
		return nil, fmt.Errorf("the path passes the limit of %d levels", maxDepth)
	case slices.ContainsFunc(parts, func(p string) bool { return len(p) > maxNameBytes }):
		return nil, fmt.Errorf("a part of the path passes the limit of %d bytes", maxNameBytes)
	}
	return parts, nil
}
