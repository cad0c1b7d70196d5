// Package constraint reads and evaluates placement constraints, in the grammar of YARN's
// distributed shell:
//
//	spec   = expr | group { ":" group }
//	group  = TAG "(" COUNT ")" [ "," expr ]
//	expr   = ("IN" | "NOTIN") "," scope "," target { "," target }
//	       | "CARDINALITY" "," scope "," target { "," target } "," MIN "," MAX
//	       | ("AND" | "OR") "(" expr { ":" expr } ")"
//	       | [ PREFIX "/" ] NAME ("=" | "!=") VALUE { "," VALUE }
//	scope  = "NODE" | "RACK"
//	target = [ ("self" | "not-self" | "all" | "app-id/" ID | "app-tag/" TAG) "/" ] TAG
//
// It also says what may name an attribute, a label or a tag.
package constraint

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
)

// An Expr is a test of a node: an [Attribute], a [Cardinality], an [And] or an [Or]. Its String is
// in the grammar, and reads back as the same test.
type Expr interface {
	fmt.Stringer
	// Holds reports whether a node meets the test.
	Holds(Site) bool
}

// A Site is a node, as the application that asks sees it.
type Site interface {
	// Attribute returns the value of one of the node's attributes. prefix is [FromAdmin] or [FromNode].
	Attribute(prefix, name string) (value string, ok bool)
	// Count returns how many containers with a tag the node, or its rack, has. Whoever is not sure
	// gives a range, and a test holds only if it does for all of it.
	Count(Scope, Target) (least, most int64)
}

// The prefixes of attributes, by their source.
const (
	FromAdmin = "rm.yarn.io"
	FromNode  = "nm.yarn.io"
)

// An Attribute tests that an attribute has one of some values.
type Attribute struct {
	// Prefix may be empty: that is an admin's attribute if the node has it, and else the node's own.
	Prefix string
	Name   string
	Values []string
	// Negated holds for any other value, and where the attribute is absent.
	Negated bool
}

// Value returns the node's value of the attribute that a tests.
func (a Attribute) Value(s Site) (value string, ok bool) {
	if a.Prefix != "" {
		return s.Attribute(a.Prefix, a.Name)
	}
	if value, ok = s.Attribute(FromAdmin, a.Name); ok {
		return value, true
	}
	return s.Attribute(FromNode, a.Name)
}

// Holds implements Expr.
func (a Attribute) Holds(s Site) bool {
	value, ok := a.Value(s)
	return (ok && slices.Contains(a.Values, value)) != a.Negated
}

func (a Attribute) String() string {
	operator := "="
	if a.Negated {
		operator = "!="
	}
	return strings.TrimPrefix(a.Prefix+"/"+a.Name, "/") + operator + strings.Join(a.Values, ",")
}

// A Scope is where containers are counted.
type Scope string

// The scopes.
const (
	Node Scope = "NODE"
	Rack Scope = "RACK"
)

// A Namespace says whose containers are counted.
type Namespace string

// The namespaces.
const (
	Self    Namespace = "self"
	NotSelf Namespace = "not-self"
	All     Namespace = "all"
	AppID   Namespace = "app-id"
	AppTag  Namespace = "app-tag"
)

// A Target is the containers that have a tag.
type Target struct {
	Namespace Namespace
	// Of is the application's id under AppID, and the applications' tag, in lower case, under AppTag.
	Of  string
	Tag string
}

func (t Target) String() string {
	switch {
	case t.Namespace == Self:
		return t.Tag
	case t.Of == "":
		return string(t.Namespace) + "/" + t.Tag
	default:
		return string(t.Namespace) + "/" + t.Of + "/" + t.Tag
	}
}

// Unbounded is the Max of affinity.
const Unbounded = math.MaxInt32

// A Cardinality tests that each target has from Min to Max containers in the scope, before the new
// one is added. Affinity is 1 to [Unbounded], and anti-affinity 0 to 0.
type Cardinality struct {
	Scope    Scope
	Targets  []Target
	Min, Max int64
}

// Holds implements Expr.
func (c Cardinality) Holds(s Site) bool {
	for _, target := range c.Targets {
		if least, most := s.Count(c.Scope, target); least < c.Min || most > c.Max {
			return false
		}
	}
	return true
}

func (c Cardinality) String() string {
	where := string(c.Scope) + "," + join(c.Targets, ",")
	switch {
	case c.Min == 1 && c.Max == Unbounded:
		return "IN," + where
	case c.Max == 0:
		return "NOTIN," + where
	default:
		return fmt.Sprintf("CARDINALITY,%s,%d,%d", where, c.Min, c.Max)
	}
}

// An And holds if all of its parts do.
type And []Expr

// Holds implements Expr.
func (a And) Holds(s Site) bool {
	return !slices.ContainsFunc(a, func(e Expr) bool { return !e.Holds(s) })
}

func (a And) String() string { return "AND(" + join(a, ":") + ")" }

// An Or holds if any of its parts does.
type Or []Expr

// Holds implements Expr.
func (o Or) Holds(s Site) bool {
	return slices.ContainsFunc(o, func(e Expr) bool { return e.Holds(s) })
}

func (o Or) String() string { return "OR(" + join(o, ":") + ")" }

func join[T fmt.Stringer](parts []T, separator string) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.String()
	}
	return strings.Join(texts, separator)
}

// Clauses returns the parts of e that must all hold. e may be nil.
func Clauses(e Expr) (clauses []Expr) {
	all, isAnd := e.(And)
	if !isAnd && e != nil {
		return []Expr{e}
	}
	for _, part := range all {
		clauses = append(clauses, Clauses(part)...)
	}
	return clauses
}

// Fold reduces e to one value, from left to right. test gives that of each [Attribute] and [Cardinality];
// and and or join those of the parts of an [And] and an [Or]. A nil e has the zero value.
func Fold[T any](e Expr, test func(Expr) T, and, or func(T, T) T) (value T) {
	var parts []Expr
	join := and
	switch e := e.(type) {
	case nil:
	case And:
		parts = e
	case Or:
		parts, join = e, or
	default:
		return test(e)
	}
	for i, part := range parts {
		if next := Fold(part, test, and, or); i == 0 {
			value = next
		} else {
			value = join(value, next)
		}
	}
	return value
}

// Counts ranges over the tests of e that count containers. e may be nil.
func Counts(e Expr) iter.Seq[Cardinality] {
	return func(yield func(Cardinality) bool) {
		more, last := true, func(_, more bool) bool { return more }
		Fold(e, func(test Expr) bool {
			c, counts := test.(Cardinality)
			more = more && (!counts || yield(c))
			return more
		}, last, last)
	}
}

// Targets ranges over all that e counts. e may be nil.
func Targets(e Expr) iter.Seq[Target] {
	return func(yield func(Target) bool) {
		for c := range Counts(e) {
			for _, target := range c.Targets {
				if !yield(target) {
					return
				}
			}
		}
	}
}
