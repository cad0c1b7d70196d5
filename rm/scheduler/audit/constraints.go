package audit

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/plyard/plyard/fsm"
)

// unmet returns the rule by which an ask may not have a node, or "". It works on the text of each
// constraint and counts the containers one by one, so it shares nothing with the parser either.
func unmet(state *fsm.State, w wish, n *fsm.Node) string {
	if w.ask != nil && slices.Contains(w.ask.Spec.GetAvoidNodes(), string(n.Name)) {
		return "avoid_nodes"
	}
	for _, text := range w.constraints() {
		if !(reader{state, w.app, n}).holds(strings.Join(strings.Fields(text), "")) {
			return text
		}
	}
	return ""
}

func (w wish) constraints() (texts []string) {
	if w.ask == nil {
		return slices.DeleteFunc([]string{w.app.Submission.GetMasterConstraint()}, func(text string) bool { return text == "" })
	}
	for _, tag := range w.ask.Spec.GetTags() {
		texts = append(texts, w.app.Constraints[tag])
	}
	return slices.DeleteFunc(append(texts, w.ask.Spec.GetConstraint()), func(text string) bool { return text == "" })
}

// choosy reports whether a wish may not have just any node of its partition.
func (w wish) choosy() bool {
	return len(w.constraints()) > 0 || w.ask != nil && len(w.ask.Spec.GetAvoidNodes()) > 0
}

type reader struct {
	state *fsm.State
	app   *fsm.App
	node  *fsm.Node
}

func (r reader) holds(text string) bool {
	switch upper := strings.ToUpper(text); {
	case strings.HasPrefix(upper, "AND("):
		return !slices.ContainsFunc(parts(text[4:len(text)-1]), func(part string) bool { return !r.holds(part) })
	case strings.HasPrefix(upper, "OR("):
		return slices.ContainsFunc(parts(text[3:len(text)-1]), r.holds)
	case strings.Contains(text, "!="):
		return !r.holds(strings.Replace(text, "!=", "=", 1))
	case strings.Contains(text, "="):
		name, values, _ := strings.Cut(text, "=")
		for _, full := range []string{name, "rm.yarn.io/" + name, "nm.yarn.io/" + name} {
			if value, ok := r.node.Attributes()[full]; ok {
				return slices.Contains(strings.Split(values, ","), value)
			}
		}
		return false
	}
	words := strings.Split(text, ",")
	targets, least, most := words[2:], 0, 0
	switch strings.ToUpper(words[0]) {
	case "IN":
		least, most = 1, math.MaxInt
	case "CARDINALITY":
		targets = words[2 : len(words)-2]
		least, _ = strconv.Atoi(words[len(words)-2])
		most, _ = strconv.Atoi(words[len(words)-1])
	}
	return !slices.ContainsFunc(targets, func(target string) bool {
		n := r.count(strings.EqualFold(words[1], "RACK"), strings.Split(target, "/"))
		return n < least || n > most
	})
}

// parts splits at the colons outside brackets.
func parts(text string) (all []string) {
	depth, start := 0, 0
	for i, c := range text {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ':' && depth == 0:
			all, start = append(all, text[start:i]), i+1
		}
	}
	return append(all, text[start:])
}

func (r reader) count(byRack bool, target []string) (n int) {
	for node := range r.state.Nodes() {
		if node != r.node && (!byRack || node.Info.GetRack() != r.node.Info.GetRack()) {
			continue
		}
		for c := range r.state.ContainersOn(node.Name) {
			if slices.Contains(c.Tags, target[len(target)-1]) && r.isOf(r.state.App(c.App), target[:len(target)-1]) {
				n++
			}
		}
	}
	return n
}

func (r reader) isOf(app *fsm.App, namespace []string) bool {
	switch append(slices.Clip(namespace), "self")[0] {
	case "self":
		return app.ID == r.app.ID
	case "not-self":
		return app.ID != r.app.ID
	case "app-id":
		return string(app.ID) == namespace[1]
	case "app-tag":
		return slices.ContainsFunc(app.Submission.GetTags(), func(tag string) bool { return strings.EqualFold(tag, namespace[1]) })
	default:
		return true
	}
}
