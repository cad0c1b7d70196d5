package drill

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/plyard/plyard/chaos/fault"
	"github.com/plyard/plyard/rm/yamlfile"
)

const fileKind = "drill"

// The limits of a drill file. Steps are counted as often as YAML's aliases repeat them.
const (
	FileBytes   = 1 << 20
	MostSteps   = 1000
	MostDepth   = 8
	MostTimes   = 1000
	LongestStep = 10 * time.Minute
)

// read takes a whole drill, or only its steps.
func (d *Drill) read(top *yaml.Node) error {
	r := &stepReader{}
	read := yamlfile.Section(yamlfile.Keys{
		"about":          yamlfile.Word(&d.About),
		"duration":       yamlfile.Duration(&d.Duration),
		"strict":         yamlfile.Boolean(&d.Strict),
		"frameworks":     yamlfile.Boolean(&d.Frameworks),
		"queues":         yamlfile.Boolean(&d.Queues),
		"placement":      yamlfile.Boolean(&d.Placement),
		"node-timeout":   timeout(&d.NodeTimeout),
		"master-timeout": timeout(&d.MasterTimeout),
		"steps":          r.steps(&d.Steps),
	})
	if top.Kind == yaml.SequenceNode {
		read = r.steps(&d.Steps)
	}
	if err := read(top); err != nil {
		return err
	}
	if d.Strict && d.Queues {
		return errors.New("a drill with queues cannot be strict: preemption costs tasks their runs")
	}
	if len(faults(d.Steps)) == 0 {
		return errors.New("the drill has no fault: give it steps such as \"- kill: leader\"")
	}
	return nil
}

func timeout(to *time.Duration) yamlfile.Reader {
	const shortest = 2 * time.Second // As a replica demands.
	return func(node *yaml.Node) error {
		if err := yamlfile.Duration(to)(node); err != nil || *to >= shortest {
			return err
		}
		return yamlfile.At(node, fmt.Errorf("it must be at least %s", shortest))
	}
}

type stepReader struct{ count, depth int }

func (r *stepReader) steps(to *[]*Step) yamlfile.Reader {
	return yamlfile.List(func(node *yaml.Node) error {
		if r.count++; r.count > MostSteps {
			return fmt.Errorf("it is past the limit on the steps of a drill, which is %d", MostSteps)
		}
		if r.depth++; r.depth > MostDepth {
			return yamlfile.At(node, fmt.Errorf("it is past the limit on steps within steps, which is %d", MostDepth))
		}
		step, err := r.step(node)
		r.depth--
		*to = append(*to, step)
		return err
	})
}

func (r *stepReader) step(node *yaml.Node) (*Step, error) {
	s, times := &Step{line: node.Line}, int64(1)
	var actions []string
	var given []fault.Amount
	var lasts bool
	action := func(name string, read yamlfile.Reader) yamlfile.Reader {
		return func(node *yaml.Node) error {
			actions = append(actions, name)
			return read(node)
		}
	}
	keys := yamlfile.Keys{
		"wait":   action("wait", timeRange(&s.For)),
		"any-of": action("any-of", r.steps(&s.AnyOf)),
		"for": func(node *yaml.Node) error {
			lasts = true
			return timeRange(&s.For)(node)
		},
		"during": r.steps(&s.During),
		"times":  yamlfile.Number(&times, 1, MostTimes),
		string(fault.By): yamlfile.Scalar(func(text string) (err error) {
			given = append(given, fault.By)
			s.By, err = parseTime(text)
			return err
		}),
		string(fault.Share): yamlfile.Scalar(func(text string) (err error) {
			given = append(given, fault.Share)
			s.Share, err = parseShare(text)
			return err
		}),
	}
	for _, kind := range fault.Kinds() {
		keys[kind.Name] = action(kind.Name, yamlfile.Scalar(func(text string) error {
			s.Kind, s.Target = kind, fault.Target(strings.Join(strings.FieldsFunc(strings.ToLower(text), isSeparator), "-"))
			return s.Check()
		}))
	}
	if err := yamlfile.Section(keys)(node); err != nil {
		return nil, err
	}
	s.Times = int(times)
	return s, yamlfile.At(node, s.check(actions, given, lasts))
}

func isSeparator(r rune) bool { return r == ' ' || r == '_' || r == '-' }

// check looks at how a step's keys go together.
func (s *Step) check(actions []string, given []fault.Amount, lasts bool) error {
	var takes fault.Amount
	if s.Kind != nil {
		takes = s.Kind.Takes
	}
	switch {
	case len(actions) == 0:
		return errors.New(`the step does nothing: it needs a fault with its target, such as "kill: leader", or wait, or any-of`)
	case len(actions) > 1:
		return fmt.Errorf(`%s and %s are two steps: begin each with "- "`, actions[0], actions[1])
	case actions[0] == "any-of" && (len(s.AnyOf) == 0 || len(s.During) > 0):
		return errors.New("any-of takes a list of steps, and those have their own during")
	case s.Kind == nil && lasts:
		return fmt.Errorf(`%s takes no "for"`, actions[0])
	case takes != "" && len(given) == 0:
		return fmt.Errorf("%s needs %q", actions[0], takes)
	case s.By < 0 && actions[0] != "clock-jump", s.By == 0 && takes == fault.By && actions[0] != "drain":
		return fmt.Errorf("%s cannot be by %s", actions[0], s.By)
	case s.Kind != nil && !s.Kind.Instant && s.For.Least == 0 && len(s.During) == 0:
		return fmt.Errorf(`%s would be over as soon as it began: say how long with "for"`, actions[0])
	}
	for _, amount := range given {
		if amount != takes {
			return fmt.Errorf("%s takes no %q", actions[0], amount)
		}
	}
	return nil
}

func timeRange(to *Range) yamlfile.Reader {
	return yamlfile.Scalar(func(text string) (err error) {
		least, most, ranged := strings.Cut(text, "..")
		if !ranged {
			most = least
		}
		if to.Least, err = parseTime(least); err == nil {
			to.Most, err = parseTime(most)
		}
		if err == nil && (to.Least < 0 || to.Least > to.Most || to.Most > LongestStep) {
			return fmt.Errorf("%.40q is not a time such as 2s, or a range such as 1s..5s, of up to %s", text, LongestStep)
		}
		return err
	})
}

func parseTime(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a time such as 200ms, 2s or 1h", text)
	}
	return d, nil
}

func parseShare(text string) (float64, error) {
	number, isPercent := strings.CutSuffix(strings.ReplaceAll(text, " ", ""), "%")
	if percent, err := strconv.ParseFloat(number, 64); err == nil && isPercent && percent > 0 && percent <= 100 {
		return percent / 100, nil
	}
	return 0, fmt.Errorf("%.40q is not a share such as 20%%", text)
}
