package archive

import (
	"errors"
	"fmt"
	"path"
)

// CheckGlob reports whether Pack accepts glob, and if not, why.
//
// A glob is a relative path with no "..". Each part is a pattern as in path.Match, or "**" for any
// number of folders. Wildcards also match names that begin with a dot.
func CheckGlob(glob string) error {
	_, err := parseGlob(glob)
	return err
}

func parseGlob(glob string) ([]string, error) {
	parts, err := splitName(glob)
	if glob == "" {
		err = errors.New(`it is empty; use "." for the whole folder`)
	}
	for _, part := range parts {
		if _, bad := path.Match(part, ""); bad != nil {
			err = errors.New(`it is malformed; close each [ and write \[ or \\ for the character itself`)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("pattern %.200q: %w", glob, err)
	}
	return parts, nil
}

// A matcher holds how far each glob has got on the way to one path. It follows all the ways that
// "**" can match side by side, so no pattern takes exponential time.
type matcher struct {
	globs [][]string
	at    map[position]bool
	whole bool // The path, or a folder above it, matches.
}

type position struct{ glob, part int }

func newMatcher(globs []string) (matcher, error) {
	m := matcher{at: map[position]bool{}}
	for i, glob := range globs {
		parts, err := parseGlob(glob)
		if err != nil {
			return matcher{}, err
		}
		m.globs = append(m.globs, parts)
		m.reach(position{glob: i})
	}
	return m, nil
}

func (m *matcher) reach(p position) {
	if p.part == len(m.globs[p.glob]) {
		m.whole = true
	} else if !m.at[p] {
		m.at[p] = true
		if m.globs[p.glob][p.part] == "**" {
			m.reach(position{p.glob, p.part + 1})
		}
	}
}

// enter returns the matcher for the entry called name in m's folder.
func (m matcher) enter(name string) matcher {
	if m.whole {
		return m
	}
	next := matcher{globs: m.globs, at: map[position]bool{}}
	for p := range m.at {
		part := m.globs[p.glob][p.part]
		if part == "**" {
			next.reach(p)
		} else if ok, _ := path.Match(part, name); ok || part == name { // "a[1].txt" is also a name.
			next.reach(position{p.glob, p.part + 1})
		}
	}
	return next
}

// hopeless reports that nothing at or below the path can match.
func (m matcher) hopeless() bool { return !m.whole && len(m.at) == 0 }
