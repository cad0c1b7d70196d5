package cgroup

import (
	"maps"
	"path"
	"slices"
)

// A Path says where a cgroup is, in a form that can be stored: its place in each hierarchy, by the
// name of the controller on v1, and under the one key "unified" on v2. Nil means no cgroup.
type Path map[string]string

const unified = "unified"

// Child returns the path of the cgroup called name below p.
func (p Path) Child(name string) Path {
	child := Path{}
	for hierarchy, place := range p {
		child[hierarchy] = path.Join(place, name)
	}
	return child
}

// String returns the place that sets the memory limit.
func (p Path) String() string {
	if p.isV2() {
		return p[unified]
	}
	return p["memory"]
}

// Version returns the version of cgroups that p is a place in.
func (p Path) Version() int {
	if p.isV2() {
		return 2
	}
	return 1
}

func (p Path) isV2() bool { return p[unified] != "" }

func (p Path) hierarchies() []string { return slices.Sorted(maps.Keys(p)) }
