package queuefile

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plyard/plyard/rm/spelling"
	"github.com/plyard/plyard/rpc/limits"
)

// mostSubstitutions is Hadoop's bound on the rounds of ${key} in one value.
const mostSubstitutions = 20

var reference = regexp.MustCompile(`\$\{[^}$ ]+\}`)

// A property is a key of a Hadoop <configuration>.
type property struct {
	name, value string
	at          place
	inSite      bool
	final       bool
	used        bool
}

// properties are those of yarn-site.xml and, over them, those of capacity-scheduler.xml.
type properties struct {
	byName   map[string]*property
	names    []string // in order
	expanded int      // the bytes that ${key} has brought in
	// What the readers have looked for, in whole or after a queue's path: the keys to suggest.
	globalKeys, queueKeys map[string]bool
}

func (d *draft) loadProperties(top *element, inSite bool) {
	if d.properties.byName == nil {
		d.properties = properties{byName: map[string]*property{}, globalKeys: map[string]bool{}, queueKeys: map[string]bool{}}
	}
	for _, e := range top.children {
		if e.name != "property" {
			d.warnOfElement(e, []string{"property"})
			continue
		}
		p := newProperty(e)
		p.inSite = inSite
		d.checkProperty(e, p)
		earlier := d.properties.byName[p.name]
		switch {
		case p.name == "" || p.value == "":
		case !inSite && !strings.HasPrefix(p.name, capacityPrefix) && strings.HasPrefix(p.name, "yarn.") && !looksLikeCapacity(p.name):
			d.warn(p.at, "%.200q is ignored here, as Hadoop ignores it: it belongs in the file given with --yarn-site", p.name)
		case earlier != nil && earlier.final && earlier.inSite != inSite:
			d.warn(p.at, "%.200q is ignored: it is final in %s", p.name, earlier.at.file)
		case earlier != nil && earlier.inSite == inSite && earlier.value != p.value:
			d.warn(p.at, "%.200q is also set on line %d: the last one counts", p.name, earlier.at.line)
			fallthrough
		default:
			d.properties.byName[p.name] = p
		}
	}
	d.properties.names = slices.Sorted(maps.Keys(d.properties.byName))
}

func newProperty(e *element) *property {
	p := &property{at: e.at}
	p.name, _ = e.attribute("name")
	p.value, _ = e.attribute("value")
	for _, part := range e.children {
		switch part.name {
		case "name":
			p.name, p.at = part.trimmed(), part.at
		case "value":
			p.value = string(part.text)
		case "final":
			p.final = part.trimmed() == "true"
		}
	}
	return p
}

// checkProperty passes over the elements that other tools add, such as <description>.
func (d *draft) checkProperty(e *element, p *property) {
	parts := []string{"name", "value"}
	for _, part := range e.children {
		if (p.name == "" || p.value == "") && !slices.Contains(parts, part.name) && spelling.Mistyped(part.name, parts) != "" {
			d.warnOfElement(part, parts)
			return
		}
	}
	if p.name == "" && p.value != "" {
		d.warn(e.at, "a <property> without a <name> is ignored")
	}
}

// isSite reports whether a <configuration> has other settings of YARN's, and none of a queue.
func isSite(top *element) (site bool) {
	for _, e := range top.children {
		name := newProperty(e).name
		if strings.HasPrefix(name, capacityPrefix+"root") {
			return false
		}
		site = site || strings.HasPrefix(name, "yarn.") && !looksLikeCapacity(name)
	}
	return site
}

// looksLikeCapacity reports whether a key begins with the Capacity Scheduler's prefix, or nearly.
func looksLikeCapacity(name string) bool {
	parts := strings.SplitAfterN(name, ".", 4)
	return len(parts) == 4 && spelling.Mistyped(strings.Join(parts[:3], ""), []string{capacityPrefix}) != ""
}

// under ranges over the properties whose names begin with prefix, each with the rest of its name.
func (ps *properties) under(prefix string) iter.Seq2[string, *property] {
	return func(yield func(string, *property) bool) {
		first, _ := slices.BinarySearch(ps.names, prefix)
		for _, name := range ps.names[first:] {
			if rest, ok := strings.CutPrefix(name, prefix); !ok || !yield(rest, ps.byName[name]) {
				return
			}
		}
	}
}

// expand replaces each ${key} that the files define. The environment and Java's properties are
// those of a ResourceManager that is not here, so such a reference stays as it is.
func (d *draft) expand(p *property) string {
	value := p.value
	for range mostSubstitutions {
		next := reference.ReplaceAllStringFunc(value, func(ref string) string {
			other := d.properties.byName[ref[2:len(ref)-1]]
			if other == nil || d.properties.expanded > limits.ConfigBytes {
				return ref
			}
			other.used = other.used || !strings.HasPrefix(other.name, "yarn.")
			d.properties.expanded += len(other.value) + len(ref)
			return other.value
		})
		if next == value {
			break
		}
		value, d.properties.expanded = next, d.properties.expanded+len(next)
	}
	d.failOn(p.at, fmt.Sprintf("%.200s", p.name), limits.Check("the bytes of a configuration", d.properties.expanded, limits.ConfigBytes))
	if ref := reference.FindString(value); ref != "" {
		d.fail(p.at, "%.200s: %.80q has no value in these files: write the value in its place", p.name, ref)
	}
	return value
}
