package constraint

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
)

// Parse reads an expr. It returns nil for a blank text, and a mistake as a [*SyntaxError].
func Parse(text string) (Expr, error) {
	return parse(text, func(p *parser) Expr { return p.expr(1) })
}

// A Group is some tasks of a spec.
type Group struct {
	// Tag is empty, and Count is 0, in the one group of a spec that is a bare expr.
	Tag   string
	Count int
	// Where is nil if they may run anywhere.
	Where Expr
}

// ParseSpec reads a spec. It returns no group for a blank text, and a mistake as a [*SyntaxError].
func ParseSpec(text string) ([]Group, error) { return parse(text, (*parser).spec) }

// Count returns how many tasks the groups of a spec have. It is 0 if the spec leaves that open.
func Count(groups []Group) (tasks int64) {
	for _, g := range groups {
		tasks += int64(g.Count)
	}
	return tasks
}

type parser struct{ scanner }

func parse[T any](text string, read func(*parser) T) (T, error) {
	var none T
	if err := limits.Check("the bytes of a constraint", len(text), limits.ConstraintBytes); err != nil || strings.TrimSpace(text) == "" {
		return none, err
	}
	p := &parser{newScanner(text)}
	result := read(p)
	if rest := p.peek(0); rest.text == ":" {
		p.fail(rest, "expected the end: join constraints with AND(…:…) or OR(…:…)")
	} else if rest.text != "" {
		p.fail(rest, "expected the end")
	}
	if p.err != nil {
		return none, p.err
	}
	return result, nil
}

func (p *parser) spec() (groups []Group) {
	if first := p.peek(0); p.peek(1).text != "(" || isOperator(first) && p.peek(3).text != ")" {
		return []Group{{Where: p.expr(1)}}
	}
	for more := true; more; more = p.separator() {
		tag := p.word("a group, such as zk(3)")
		p.require(tag, CheckTag(tag.text))
		if slices.ContainsFunc(groups, func(g Group) bool { return g.Tag == tag.text }) {
			p.fail(tag, "there is a group %s already", tag.text)
		}
		p.expect("(", "and the count of the group")
		count := p.word("the count of the group")
		g := Group{Tag: tag.text, Count: int(p.number(count, "the count", 1))}
		if p.expect(")", "after the count"); p.take(",") {
			g.Where = p.expr(1)
		}
		groups = append(groups, g)
	}
	return groups
}

func isOperator(t token) bool {
	return strings.EqualFold(t.text, "AND") || strings.EqualFold(t.text, "OR")
}

func (p *parser) expr(depth int) Expr {
	first := p.word("a constraint, such as jdk=17 or NOTIN,NODE,zk")
	p.require(first, limits.Check("the levels of a constraint", depth, limits.ConstraintDepth))
	keyword := strings.ToUpper(first.text)
	switch {
	case p.take("="):
		return p.attribute(first, false)
	case p.take("!="):
		return p.attribute(first, true)
	case keyword == "AND":
		return And(p.parts(depth))
	case keyword == "OR":
		return Or(p.parts(depth))
	case keyword == "IN" || keyword == "NOTIN" || keyword == "CARDINALITY":
		return p.cardinality(keyword)
	}
	p.fail(first, "%.80q begins no constraint: expected NAME=VALUE, NAME!=VALUE, IN, NOTIN, CARDINALITY, AND or OR", first.text)
	return nil
}

func (p *parser) parts(depth int) (parts []Expr) {
	p.expect("(", "and the constraints to join")
	for more := true; more; more = p.separator() {
		parts = append(parts, p.expr(depth+1))
	}
	p.expect(")", `or ":" and another constraint`)
	return parts
}

// olderGroup is how a group began before Hadoop 3.2. Read as an attribute, it would match no node.
var olderGroup = regexp.MustCompile(`(?i)^\d+,(IN|NOTIN|CARDINALITY),(NODE|RACK),`)

func (p *parser) attribute(name token, negated bool) Expr {
	a := Attribute{Name: name.text, Negated: negated}
	if prefix, rest, found := strings.Cut(name.text, "/"); found {
		if a.Prefix, a.Name = strings.ToLower(prefix), rest; a.Prefix != FromAdmin && a.Prefix != FromNode {
			p.fail(name, "no attribute has the prefix %.80q: an admin's have %s, and a node's own %s", prefix, FromAdmin, FromNode)
		}
	}
	p.require(name, CheckAttributeName(a.Name))
	if !p.peek(0).word {
		a.Values = []string{""}
		return a
	}
	for more := true; more; more = p.take(",") {
		value := p.word("a value")
		p.require(value, CheckAttributeValue(value.text))
		a.Values = append(a.Values, value.text)
	}
	if olderGroup.MatchString(strings.Join(a.Values, ",")) {
		p.fail(name, "a group is written %s(%s)", a.Name, a.Values[0])
	}
	return a
}

func (p *parser) cardinality(keyword string) Expr {
	p.expect(",", "and a scope, NODE or RACK")
	scope := p.word("a scope, NODE or RACK")
	c := Cardinality{Scope: Scope(strings.ToUpper(scope.text))}
	if c.Scope != Node && c.Scope != Rack {
		p.fail(scope, "the scope %.80q must be NODE or RACK", scope.text)
	}
	p.expect(",", "and a tag")
	var words []token
	for more := true; more; more = p.take(",") {
		words = append(words, p.word("a tag"))
	}
	switch last := len(words) - 1; {
	case keyword == "IN":
		c.Min, c.Max = 1, Unbounded
	case keyword == "NOTIN":
	case len(words) < 3:
		p.fail(words[0], "CARDINALITY needs a tag, then the least and the most containers")
	default:
		c.Min = p.number(words[last-1], "the least", 0)
		c.Max = p.number(words[last], "the most", c.Min)
		words = words[:last-1]
	}
	for _, word := range words {
		c.Targets = append(c.Targets, p.target(word))
	}
	return c
}

func (p *parser) target(word token) Target {
	parts := strings.Split(word.text, "/")
	t := Target{Namespace: Namespace(strings.ToLower(parts[0])), Tag: parts[len(parts)-1]}
	switch n := t.Namespace; {
	case len(parts) == 1:
		t.Namespace = Self
	case len(parts) == 2 && (n == Self || n == NotSelf || n == All):
	case len(parts) == 3 && n == AppID:
		id, err := ids.ParseApp(parts[1])
		p.require(word, err)
		t.Of = string(id)
	case len(parts) == 3 && n == AppTag:
		p.require(word, CheckTag(parts[1]))
		t.Of = strings.ToLower(parts[1])
	default:
		p.fail(word, "a tag may follow only self/, not-self/, all/, app-id/ID/ or app-tag/TAG/")
	}
	p.require(word, CheckTag(t.Tag))
	return t
}

func (p *parser) number(word token, what string, least int64) int64 {
	n, err := strconv.ParseInt(word.text, 10, 32)
	if err != nil || n < least {
		p.fail(word, "%s, %.80q, must be a whole number from %d to %d", what, word.text, least, Unbounded)
	}
	return n
}
