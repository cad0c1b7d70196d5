package ids

import (
	"fmt"
	"iter"
	"regexp"
	"strings"
	"sync"
)

// A Queue is a queue's full path, such as root.default.
type Queue string

// queueNamePattern takes half a millisecond to compile, and most processes never need it.
var queueNamePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_@-]*$`) })

// CheckQueueName checks one part of a path.
func CheckQueueName(name string) error {
	if len(name) > 255 || !queueNamePattern().MatchString(name) {
		return fmt.Errorf("%.80q is not a valid name for a queue: use up to 255 letters, digits and _ @ -, and start with a letter, digit or _", name)
	}
	return nil
}

// Parent returns the queue that q is in, or "" for root.
func (q Queue) Parent() Queue { return q[:max(strings.LastIndexByte(string(q), '.'), 0)] }

// Name returns the last part of the path.
func (q Queue) Name() string { return string(q[strings.LastIndexByte(string(q), '.')+1:]) }

// Child returns the path of a queue in q.
func (q Queue) Child(name string) Queue { return q + "." + Queue(name) }

// Depth returns how many levels q is below root.
func (q Queue) Depth() int { return strings.Count(string(q), ".") }

// Within reports whether q is another queue or lies below it.
func (q Queue) Within(other Queue) bool { return strings.HasPrefix(string(q)+".", string(other)+".") }

// GoesBy reports whether a name is q's path, or the end of it from the start of some part.
func (q Queue) GoesBy(name string) bool { return strings.HasSuffix("."+string(q), "."+name) }

// Lineage ranges over q and the queues above it, up to root.
func (q Queue) Lineage() iter.Seq[Queue] {
	return func(yield func(Queue) bool) {
		for path := q; path != ""; path = path.Parent() {
			if !yield(path) {
				return
			}
		}
	}
}
