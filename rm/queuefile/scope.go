package queuefile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/spelling"
	"github.com/plyard/plyard/rpc/ids"
)

// A scope reads the properties that begin with one prefix. A key that is absent changes nothing.
type scope struct {
	*draft
	prefix string
	queue  ids.Queue // whose keys they are, if anyone's
}

func (d *draft) global(prefix string) scope { return scope{draft: d, prefix: prefix} }

func (s scope) find(key string) *property {
	if s.properties.byName == nil {
		return nil
	}
	if s.queue == "" {
		s.properties.globalKeys[s.prefix+key] = true
	} else {
		s.properties.queueKeys[key] = true
	}
	return s.properties.byName[s.prefix+key]
}

// readRaw hands parse a key's value with its spaces, and returns where it stands.
func (s scope) readRaw(key string, parse func(string) error) (at place, found bool) {
	p := s.find(key)
	if p == nil || s.failed() {
		return place{}, false
	}
	p.used = true
	s.failOn(p.at, fmt.Sprintf("%.300s", p.name), parse(s.expand(p)))
	return p.at, true
}

// read is readRaw for a value whose spaces mean nothing.
func (s scope) read(key string, parse func(string) error) (place, bool) {
	blank := false
	at, found := s.readRaw(key, func(value string) error {
		if value = strings.TrimSpace(value); value != "" {
			return parse(value)
		}
		blank = true
		return nil
	})
	return at, found && !blank
}

// readOnce is read for a key with a user's name in it, which is no use as a suggestion.
func (s scope) readOnce(key string, parse func(string) error) {
	p := s.properties.byName[s.prefix+key]
	p.used = true
	s.failOn(p.at, fmt.Sprintf("%.300s", p.name), parse(strings.TrimSpace(s.expand(p))))
}

// readAs is read for a key that later checks know by its name in our YAML.
func (s scope) readAs(ours, key string, parse func(string) error) bool {
	at, found := s.read(key, parse)
	if found {
		s.places[setting{s.queue, ours}] = at
	}
	return found
}

// ignore warns of a key that Plyard does not act on, unless its value is what Plyard does anyway.
func (s scope) ignore(key, why string, anyway ...string) {
	if p := s.find(key); p != nil {
		s.ignoreProperty(p, why, anyway...)
	}
}

// ignoreAll is ignore for every key that begins with prefix and has not been read.
func (s scope) ignoreAll(prefix, why string, anyway ...string) {
	for _, p := range s.properties.under(s.prefix + prefix) {
		s.ignoreProperty(p, why, anyway...)
	}
}

func (d *draft) ignoreProperty(p *property, why string, anyway ...string) {
	if value := strings.ToLower(strings.TrimSpace(p.value)); !p.used && value != "" && !slices.Contains(anyway, value) {
		d.warn(p.at, "%.300q is not acted on: %s", p.name, why)
	}
	p.used = true
}

// warnOfUnread names the keys that no reader took. Most of a yarn-site.xml is about other things
// than scheduling, and those keys share one warning.
func (d *draft) warnOfUnread() {
	var others []string
	var site place
	globalKeys, queueKeys := slices.Sorted(maps.Keys(d.properties.globalKeys)), slices.Sorted(maps.Keys(d.properties.queueKeys))
	for _, p := range d.properties.under("") {
		switch {
		case p.used:
		case p.inSite && !aboutScheduling(p.name) && (len(others) > mostWarnings || spelling.Mistyped(p.name, globalKeys) == ""):
			others, site = append(others, fmt.Sprintf("%.100q", p.name)), place{file: p.at.file}
		default:
			d.warnLazily(p.at, func() string { return d.explainUnread(p.name, globalKeys, queueKeys) })
		}
	}
	if len(others) > 0 {
		const mostNamed = 20
		if len(others) > mostNamed {
			others = append(others[:mostNamed], fmt.Sprintf("and %d more", len(others)-mostNamed))
		}
		d.warn(site, "only the scheduler's settings are read from it, and these are not acted on: %s", strings.Join(others, ", "))
	}
}

func aboutScheduling(name string) bool {
	return strings.HasPrefix(name, "yarn.scheduler.") || strings.HasPrefix(name, "yarn.resourcemanager.monitor.capacity.") || looksLikeCapacity(name)
}

func (d *draft) explainUnread(name string, globalKeys, queueKeys []string) string {
	unknown := fmt.Sprintf("unknown key %.300q is ignored", name)
	if !looksLikeCapacity(name) {
		return unknown + didYouMean("%s", nearestKey(name, globalKeys))
	}
	rest := strings.SplitN(name, ".", 4)[3]
	if !strings.HasPrefix(name, capacityPrefix) {
		return unknown + didYouMean("%.300q", capacityPrefix+rest)
	}
	queue, key := d.splitKey(strings.TrimPrefix(rest, "root."))
	if queue == fsm.RootQueue && !strings.HasPrefix(rest, "root.") {
		return unknown + didYouMean("%s", nearestKey(name, globalKeys))
	}
	for i := range min(len(key), 1<<10) {
		if key[i] == '.' && slices.Contains(queueKeys, key[i+1:]) && !strings.Contains(key, "template.") {
			child, _, _ := strings.Cut(key, ".")
			return fmt.Sprintf("%.300q is ignored: %.80q is not in %s.queues%s", name, child, queue, didYouMean("%s", spelling.Nearest(child, d.childNames(queue))))
		}
	}
	if near := spelling.Nearest(key, queueKeys); near != "" && capacityPrefix+string(queue)+"."+near != name {
		return unknown + didYouMean("%s", capacityPrefix+string(queue)+"."+near)
	}
	return unknown
}

// nearestKey compares what follows the beginning that keys share, which would make all of them alike.
func nearestKey(name string, keys []string) string {
	if near := spelling.Mistyped(name, keys); near != "" {
		return near
	}
	prefix := name[:strings.LastIndexByte(name, '.')+1]
	var ends []string
	for _, key := range keys {
		if end, ok := strings.CutPrefix(key, prefix); ok {
			ends = append(ends, end)
		}
	}
	if near := spelling.Nearest(name[len(prefix):], ends); near != "" {
		return prefix + near
	}
	return ""
}

// splitKey splits what follows "root." into the deepest queue that exists, and the rest.
func (d *draft) splitKey(key string) (ids.Queue, string) {
	for queue := fsm.RootQueue; ; {
		name, rest, more := strings.Cut(key, ".")
		if !more || d.queues[queue.Child(name)] == nil {
			return queue, key
		}
		queue, key = queue.Child(name), rest
	}
}

func (d *draft) childNames(parent ids.Queue) (names []string) {
	const mostCompared = 500
	for _, q := range d.config.GetQueues() {
		if pathOf(q).Parent() == parent && len(names) < mostCompared {
			names = append(names, pathOf(q).Name())
		}
	}
	return names
}
