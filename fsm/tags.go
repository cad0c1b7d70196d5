package fsm

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A Census is the live containers with one tag, of some applications, counted by node or by rack.
type Census struct {
	Tag   string
	Scope constraint.Scope
	// Whose is an application's id, an application tag after a "/", or empty for all.
	Whose string
}

func (c Census) compare(d Census) int {
	if c == d {
		return 0
	}
	return cmp.Or(strings.Compare(c.Tag, d.Tag), strings.Compare(c.Whose, d.Whose), cmp.Compare(c.Scope, d.Scope))
}

// Censuses ranges over those in which one of the application's containers counts.
func (a *App) Censuses(tags []string) iter.Seq[Census] {
	return func(yield func(Census) bool) {
		if len(tags) == 0 {
			return
		}
		owners := []string{"", string(a.ID)}
		for _, tag := range a.Submission.GetTags() {
			owners = append(owners, "/"+strings.ToLower(tag))
		}
		owners = distinct(owners)
		for _, tag := range tags {
			for _, whose := range owners {
				if !yield(Census{tag, constraint.Node, whose}) || !yield(Census{tag, constraint.Rack, whose}) {
					return
				}
			}
		}
	}
}

// CensusOf returns the census that has the containers of an application's target. Under not-self it
// has the application's own as well, and those are to be taken off.
func CensusOf(app ids.App, scope constraint.Scope, t constraint.Target) (all Census, own *Census) {
	all = Census{Tag: t.Tag, Scope: scope}
	switch t.Namespace {
	case constraint.Self:
		all.Whose = string(app)
	case constraint.NotSelf:
		own = &Census{t.Tag, scope, string(app)}
	case constraint.AppID:
		all.Whose = t.Of
	case constraint.AppTag:
		all.Whose = "/" + t.Of
	case constraint.All:
	}
	return all, own
}

// Place returns the name under which the node counts in a scope.
func (n *Node) Place(scope constraint.Scope) string {
	if scope == constraint.Rack {
		return n.Info.GetRack()
	}
	return string(n.Name)
}

func (s *State) deriveTags(app *App, c *Container, sign sign) {
	if len(c.Tags) > 0 {
		s.touch("", "", c.Tags...)
	}
	for census := range app.Censuses(c.Tags) {
		if n := s.Node(c.Node); n != nil {
			addCount(s.tagged, pairOf(census, n.Place(census.Scope)), sign)
		}
	}
}

// Tagged returns how many containers of a census a node or a rack has.
func (s *State) Tagged(census Census, place string) int64 { return s.tagged.get(pairOf(census, place)) }

// Places ranges over the nodes or racks that have containers of a census.
func (s *State) Places(census Census) iter.Seq[string] { return keys(under(s.tagged, census)) }

// Site returns a node as the constraints of an application see it. app may be empty.
func (s *State) Site(app ids.App, n *Node) constraint.Site { return site{n, s, app} }

type site struct {
	*Node
	state *State
	app   ids.App
}

func (s site) Count(scope constraint.Scope, t constraint.Target) (least, most int64) {
	all, own := CensusOf(s.app, scope, t)
	n := s.state.Tagged(all, s.Place(scope))
	if own != nil {
		n -= s.state.Tagged(*own, s.Place(scope))
	}
	return n, n
}

// Allows reports whether an ask's own rules let it have a node: its label, its constraint and the
// nodes that it avoids.
func (s *State) Allows(ask *Ask, n *Node) bool {
	lent := ask.NodeLabel == "" && s.Label(n.Label).GetShared()
	return (n.Label == ask.NodeLabel || lent) && !slices.Contains(ask.Spec.GetAvoidNodes(), string(n.Name)) &&
		(ask.Where == nil || ask.Where.Holds(s.Site(ask.App, n)))
}

func (s *State) allowsMaster(app *App, n *Node) bool {
	where, _ := constraint.Parse(app.Submission.GetMasterConstraint()) // Admission has read it.
	return n.Label == app.MasterLabel && (where == nil || where.Holds(s.Site(app.ID, n)))
}

// ConstraintOf joins an ask's own constraint with those that were registered for its tags.
func ConstraintOf(ask *pb.Ask, registered map[string]string) (constraint.Expr, error) {
	texts := []string{ask.GetConstraint()}
	for _, tag := range ask.GetTags() {
		texts = append(texts, registered[tag])
	}
	var clauses constraint.And
	for _, text := range texts {
		if text == "" {
			continue
		}
		e, err := constraint.Parse(text)
		if err != nil {
			return nil, refuse(Invalid, "ask %q: %v", ask.GetId(), err)
		}
		clauses = append(clauses, constraint.Clauses(e)...)
	}
	switch len(clauses) {
	case 0:
		return nil, nil
	case 1:
		return clauses[0], nil
	default:
		return clauses, nil
	}
}

// resolve fills in what follows from an ask's spec and its application. Both have been checked.
func (a *App) resolve(ask Ask) *Ask {
	ask.NodeLabel = a.LabelFor(ask.Spec)
	ask.Where, _ = ConstraintOf(ask.Spec, a.Constraints)
	return &ask
}

// registerConstraints replaces those of an application, also in the asks that it has. The caller stores app.
func (s *State) registerConstraints(app *App, byTag map[string]string) error {
	if maps.Equal(app.Constraints, byTag) {
		return nil
	}
	for _, tag := range slices.Sorted(maps.Keys(byTag)) {
		if _, err := constraint.Parse(byTag[tag]); err != nil {
			return refuse(Invalid, "the constraint for the tag %.80q: %v", tag, err)
		}
	}
	app.Constraints = byTag
	for _, ask := range slices.Collect(s.Asks(app.ID)) {
		s.putAsks(app.ID, app.resolve(*ask))
	}
	return nil
}
