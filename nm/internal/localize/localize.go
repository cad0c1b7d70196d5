// Package localize gives a container its Hadoop local resources from the node's file cache, and decides
// who shares a copy. It is not API.
//
// Two rules keep users apart. A container gets a copy only after its own account has opened that very
// version of the file. And a copy is fetched with the rights of those who share it: one that all users
// share is fetched by an account that runs no task, so that no task can have a hand in it.
package localize

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/plyard/plyard/nm/hadoop/fetcher"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/internal/datadir"
	"github.com/plyard/plyard/nm/internal/filecache"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
)

// ErrResource means that a resource is not as its launch says, or not its container's to read.
var ErrResource = errors.New("the local resource")

// A Party is who fetches a copy, and who can then reach it.
type Party struct {
	Reader fetcher.Reader
	Gate   filecache.Gate
}

// A Container is one whose folder has been made, and is not yet its account's.
type Container struct {
	ID     ids.Container
	User   ids.User
	Folder datadir.Folder
	// Own is its account, and Public is the one for what all users share.
	Own, Public Party
}

// A plan is how one resource gets to its link.
type plan struct {
	link string
	url  *hd.Url
	file fetcher.File
	by   Party
	copy filecache.Resource
}

// Link puts a link to each resource in the working folder, and holds them in the cache for the container.
func (c Container) Link(ctx context.Context, cache *filecache.Cache, resources map[string]*hd.LocalResource) error {
	plans, err := c.plan(ctx, resources)
	if err != nil {
		return err
	}
	var held []byte
	for _, p := range plans {
		held = fmt.Appendln(held, p.copy.Key)
	}
	if err := os.WriteFile(c.Folder.Resources(), held, 0o600); err != nil {
		return err
	}
	work, err := os.OpenRoot(c.Folder.Work()) // One resource's name may lead through another's link.
	if err != nil {
		return err
	}
	defer work.Close()
	for _, p := range plans {
		target, err := cache.Obtain(ctx, c.ID, p.copy, func(ctx context.Context) (io.ReadCloser, error) { return p.by.Reader.Open(ctx, p.url, p.file) })
		if err != nil {
			return fmt.Errorf("the local resource %w", err)
		}
		err = errors.Join(work.MkdirAll(path.Dir(p.link), 0o755), work.Symlink(target, p.link))
		if errors.Is(err, syscall.ENOSPC) {
			return err
		} else if err != nil {
			return fmt.Errorf("%w %q cannot have that name: %w", ErrResource, p.link, err)
		}
	}
	return nil
}

// Hold restores the references of a container from before a restart. The list needs no sync, since
// no container outlives its machine.
func Hold(cache *filecache.Cache, id ids.Container, folder datadir.Folder) error {
	held, err := os.ReadFile(folder.Resources())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for key := range strings.FieldsSeq(string(held)) {
		cache.HoldResource(id, ids.Digest(key))
	}
	return err
}

func (c Container) plan(ctx context.Context, resources map[string]*hd.LocalResource) (plans []plan, err error) {
	links := slices.Sorted(maps.Keys(resources))
	var all, public []*hd.Url
	for _, link := range links {
		r := resources[link]
		if all = append(all, r.GetUrl()); r.GetVisibility() == hd.Visibility_VISIBILITY_PUBLIC {
			public = append(public, r.GetUrl())
		}
	}
	own, ownErr := c.Own.Reader.Look(ctx, all)
	open, openErr := c.Public.Reader.Look(ctx, public)
	if err := errors.Join(ownErr, openErr); err != nil {
		return nil, fmt.Errorf("a local resource: %w", err)
	}
	for i, link := range links {
		r := resources[link]
		if err := check(r, own[i]); err != nil {
			return nil, fmt.Errorf("%w %q: %w", ErrResource, link, err)
		}
		isPublic := false
		if r.GetVisibility() == hd.Visibility_VISIBILITY_PUBLIC {
			isPublic, open = open[0] == own[i], open[1:]
		}
		plans = append(plans, c.share(path.Clean(link), r, own[i], isPublic))
	}
	return plans, nil
}

func check(r *hd.LocalResource, file fetcher.File) error {
	switch {
	case file.Problem != "":
		return errors.New(file.Problem)
	case file.Modified != r.GetTimestamp()/1000: // Some versions of Java drop the milliseconds.
		return fmt.Errorf("%s has changed since it was submitted", r.GetUrl().GetPath())
	}
	return limits.Check("the bytes of a staged file", file.Size, limits.FileBytes)
}

// share follows a resource's visibility, or a narrower one. What is called public and is not stays
// with its user. What lies in a folder with the application's name, as all that Spark stages does,
// serves no other application and may hold secrets.
func (c Container) share(link string, r *hd.LocalResource, file fetcher.File, isPublic bool) plan {
	url, app := r.GetUrl(), c.ID.App()
	p := plan{link: link, url: url, file: file, by: c.Own}
	p.copy = filecache.Resource{Name: path.Base(url.GetPath()), Size: file.Size, Archive: r.GetKind() == hd.LocalResourceKind_LOCAL_RESOURCE_KIND_ARCHIVE}
	user := c.User
	switch visibility := r.GetVisibility(); {
	case visibility != hd.Visibility_VISIBILITY_PUBLIC && visibility != hd.Visibility_VISIBILITY_PRIVATE,
		strings.Contains(url.GetPath(), "/"+string(app)+"/"):
		p.copy.App = app
	case isPublic:
		p.by, user = c.Public, ""
	}
	p.copy.Gate = p.by.Gate
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %q %#v %#v", user, url.GetScheme(), url.GetHost(), url.GetPort(), url.GetPath(), file, p.copy))
	p.copy.Key = ids.NewDigest(key[:])
	return p
}
