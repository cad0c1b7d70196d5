package storage

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const wildcards = `*?[\`

// Glob returns the files and folders that match a pattern, sorted by path. Each part between
// slashes is matched as by path.Match; a bucket's name is not. A path that exists is its own only
// match, whatever characters it has. No match is no error, but a folder that cannot be read is one.
func (c *Client) Glob(ctx context.Context, pattern string) ([]Info, error) {
	itself, err := c.Stat(ctx, pattern)
	first := strings.IndexAny(pattern, wildcards)
	switch {
	case err == nil:
		return []Info{itself}, nil
	case first < 0 && errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	root := pattern[:strings.LastIndex(pattern[:first], "/")+1]
	parts := strings.FieldsFunc(pattern[len(root):], func(r rune) bool { return r == '/' })
	for _, part := range parts {
		if _, err := path.Match(part, ""); err != nil {
			return nil, failed("match", pattern, err)
		}
	}
	if root == "" {
		root = "."
	}
	matches := []Info{{Path: root, Folder: true}}
	for _, part := range parts {
		if matches, err = c.matchIn(ctx, matches, part); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(matches, func(a, b Info) int { return strings.Compare(a.Path, b.Path) })
	return matches, nil
}

// matchIn returns what matches one part of a pattern in those of parents that are folders.
func (c *Client) matchIn(ctx context.Context, parents []Info, part string) (matches []Info, err error) {
	for _, parent := range parents {
		if !parent.Folder {
			continue
		}
		for entry, err := range c.List(ctx, parent.Path) {
			if err != nil {
				return nil, err
			}
			if ok, _ := path.Match(part, entry.Name()); ok {
				matches = append(matches, entry)
			}
		}
	}
	return matches, nil
}
