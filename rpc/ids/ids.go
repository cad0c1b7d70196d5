// Package ids holds Plyard's typed names: applications, attempts and containers in YARN's forms,
// and the names of nodes, users, queues and files.
//
// Each type is a string, so it converts to and from a message field for free. Text from outside
// goes through a Parse function first; the methods return zero values for an id that would not parse.
package ids

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

// An App identifies an application: application_<epoch>_<number>.
type App string

// An Attempt identifies one run of an application's master: appattempt_<epoch>_<app>_<number>.
type Attempt string

// A Container identifies a container: container_<epoch>_<app>_<attempt>_<number>.
type Container string

// NewApp returns the id of the n-th application of a cluster's epoch.
func NewApp(epoch, n uint64) App {
	return App(spell("application", field{epoch, 1}, field{n, 4}))
}

// Attempt returns the id of the application's n-th attempt, counted from 1.
func (a App) Attempt(n uint64) Attempt {
	return Attempt(fmt.Sprintf("appattempt_%s_%06d", strings.TrimPrefix(string(a), "application_"), n))
}

// Container returns the id of the application's n-th container, granted during this attempt.
func (a Attempt) Container(n uint64) Container {
	f, _ := numbers(string(a), "appattempt", 3)
	return Container(spell("container", field{f[0], 1}, field{f[1], 4}, field{f[2], 2}, field{n, 6}))
}

// App returns the application that the attempt belongs to.
func (a Attempt) App() App {
	f, ok := numbers(string(a), "appattempt", 3)
	if !ok {
		return ""
	}
	return NewApp(f[0], f[1])
}

// Number returns the attempt's place among its application's attempts, from 1.
func (a Attempt) Number() uint64 {
	f, _ := numbers(string(a), "appattempt", 3)
	return f[2]
}

// App returns the application that the container belongs to.
func (c Container) App() App {
	f, ok := numbers(string(c), "container", 4)
	if !ok {
		return ""
	}
	return NewApp(f[0], f[1])
}

// Attempt returns the attempt during which the container was granted.
func (c Container) Attempt() Attempt {
	f, ok := numbers(string(c), "container", 4)
	if !ok {
		return ""
	}
	return Attempt(spell("appattempt", field{f[0], 1}, field{f[1], 4}, field{f[2], 6}))
}

// Number returns the container's place among all of its application's containers, from 1.
func (c Container) Number() uint64 {
	f, _ := numbers(string(c), "container", 4)
	return f[3]
}

// Compare orders applications by age, oldest first.
func (a App) Compare(b App) int { return compareNumbered(string(a), string(b)) }

// Compare orders containers by application and then by age, oldest first.
func (c Container) Compare(d Container) int { return compareNumbered(string(c), string(d)) }

// ParseApp checks that s is an application id and returns its usual spelling.
func ParseApp(s string) (App, error) {
	f, ok := numbers(tidy(s), "application", 2)
	if !ok {
		return "", fmt.Errorf("%.80q is not an application id, which looks like application_1700000000_0001", s)
	}
	return NewApp(f[0], f[1]), nil
}

// ParseAttempt checks that s is an attempt id and returns its usual spelling.
func ParseAttempt(s string) (Attempt, error) {
	f, ok := numbers(tidy(s), "appattempt", 3)
	if !ok {
		return "", fmt.Errorf("%.80q is not an attempt id, which looks like appattempt_1700000000_0001_000001", s)
	}
	return NewApp(f[0], f[1]).Attempt(f[2]), nil
}

// ParseContainer checks that s is a container id and returns its usual spelling.
func ParseContainer(s string) (Container, error) {
	f, ok := numbers(tidy(s), "container", 4)
	if !ok {
		return "", fmt.Errorf("%.80q is not a container id, which looks like container_1700000000_0001_01_000001", s)
	}
	return NewApp(f[0], f[1]).Attempt(f[2]).Container(f[3]), nil
}

func tidy(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// A field is a number in an id, and the least digits that it has.
type field struct {
	number uint64
	digits int
}

// spell is quicker than package fmt. Each grant makes several ids on each replica.
func spell(kind string, fields ...field) string {
	id := append(make([]byte, 0, 96), kind...)
	for _, f := range fields {
		digits := strconv.AppendUint(make([]byte, 0, 20), f.number, 10)
		id = append(append(id, "_000000"[:1+max(f.digits-len(digits), 0)]...), digits...)
	}
	return string(id)
}

// numbers reads the count numbers that follow kind in an id.
func numbers(id, kind string, count int) (fields [4]uint64, ok bool) {
	head, rest, more := strings.Cut(id, "_")
	if head != kind {
		return [4]uint64{}, false
	}
	for i := range count {
		head, rest, more = strings.Cut(rest, "_")
		n, err := strconv.ParseUint(head, 10, 64)
		if err != nil {
			return [4]uint64{}, false
		}
		fields[i] = n
	}
	if more {
		return [4]uint64{}, false
	}
	return fields, true
}

// compareNumbered orders ids field by field. Fields are padded to a least width only, so a longer
// one is the greater number.
func compareNumbered(a, b string) int {
	// The state's trees spend most of their time here, on ids that differ only near their ends.
	i, both := 0, min(len(a), len(b))
	for ; i+8 <= both; i += 8 {
		if differ := word(a[i:i+8]) ^ word(b[i:i+8]); differ != 0 {
			i += bits.TrailingZeros64(differ) / 8
			break
		}
	}
	for i < both && a[i] == b[i] {
		i++
	}
	end := i
	for end < both && a[end] != '_' && b[end] != '_' {
		end++
	}
	switch goesOnA, goesOnB := end < len(a) && a[end] != '_', end < len(b) && b[end] != '_'; {
	case goesOnA:
		return +1
	case goesOnB:
		return -1
	case i < both:
		return cmp.Compare(a[i], b[i])
	default:
		return cmp.Compare(len(a), len(b))
	}
}

func word(eight string) uint64 { return binary.LittleEndian.Uint64([]byte(eight)) }
