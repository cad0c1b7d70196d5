package yarn

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plyard/plyard/rm/spelling"
)

type command struct {
	names   []string
	summary string
	native  string // Plyard's own command for the same.
	options []option
	// run is the action, if the options have none.
	run      func(*call) error
	launches bool // It connects by itself.
	leads    bool // Its options end at the first word that is none.
}

// An arity says which of the following words are an option's values.
type arity int

const (
	none  arity = iota
	one         // the next
	list        // those up to the next option, split at commas; at least one
	some        // the same, or none
	words       // those up to another of the command's options, as they stand
)

type option struct {
	name  string
	arity arity
	value string // What help calls the values.
	help  string
	// repeats lets one with a single value be given again.
	repeats bool
	// run makes it an action, of which a command line has one. with names the actions that it goes with.
	run  func(*call) error
	with []string
	// Each holds the nearest thing that Plyard has. The first is refused, and the second only noted.
	lacked, needless string
}

func lacked(nearest string, names ...string) (options []option) {
	for _, name := range names {
		options = append(options, option{name: name, lacked: nearest})
	}
	return options
}

func needless(why string, takes arity, names ...string) (options []option) {
	for _, name := range names {
		options = append(options, option{name: name, arity: takes, value: "VALUE", needless: why})
	}
	return options
}

// allOptions adds those that every command takes.
func (cmd command) allOptions() []option {
	return slices.Concat(cmd.options,
		[]option{{name: "help", arity: some}, {name: "h"}, {name: "config", arity: one, value: "FILE"}},
		needless("the client keeps no log", one, "loglevel"),
		lacked("the cluster is the one that --config or PLYARD_CONFIG names", "D", "conf", "fs", "jt", "subClusterId", "clusterId"),
		lacked(fmt.Sprintf("Plyard's own commands, such as %q, print JSON with -o json", cmd.native), "o", "format"),
	)
}

// find takes one dash or two, and any letter case.
func (cmd command) find(word string) (option, error) {
	name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
	if strings.HasPrefix(name, "D") && strings.Contains(name, ".") {
		name = "D"
	}
	var names []string
	for _, o := range cmd.allOptions() {
		switch {
		case !strings.EqualFold(o.name, name):
			names = append(names, o.name)
		case o.lacked != "":
			return o, usagef("-%s is not supported: %s", o.name, o.lacked)
		default:
			return o, nil
		}
	}
	if near := spelling.Nearest(name, names); len(near) > 2 {
		return option{}, usagef("unknown option %.80q: did you mean -%s?", word, near)
	}
	return option{}, usagef("unknown option %.80q: -help lists them", word)
}

var optionForm = regexp.MustCompile(`^--?[a-zA-Z]`)

// ends reports whether a word is past the values of an option. A number, or an argument for a task,
// may begin with a dash.
func (cmd command) ends(takes arity, word string) bool {
	if !optionForm.MatchString(word) {
		return false
	} else if takes == list || takes == some {
		return true
	}
	name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
	return slices.ContainsFunc(cmd.options, func(o option) bool { return o.name == name })
}

// readOptions notes the options among args, and returns what follows them.
func (c *call) readOptions(cmd command, args []string) ([]string, error) {
	for len(args) > 0 {
		word := args[0]
		if !strings.HasPrefix(word, "-") && cmd.leads {
			break
		} else if !strings.HasPrefix(word, "-") {
			return nil, usagef("%.80q belongs to no option: put quotes around a value that has spaces", word)
		}
		o, err := cmd.find(word)
		if err != nil {
			return nil, err
		}
		var values []string
		if _, joined, has := strings.Cut(word, "="); has && o.arity == none {
			return nil, usagef("-%s takes no value", o.name)
		} else if has {
			values = append(values, joined)
		}
		for args = args[1:]; len(args) > 0 && o.arity != none && (o.arity != one || values == nil) && !cmd.ends(o.arity, args[0]); args = args[1:] {
			values = append(values, args[0])
		}
		if o.arity == list || o.arity == some {
			values = commaList(strings.Join(values, ","))
		}
		if len(values) == 0 && o.arity != none && o.arity != some {
			return nil, usagef("-%s needs a value: -%[1]s %s", o.name, o.value)
		}
		if o.needless != "" {
			c.Notify(fmt.Sprintf("-%s has no effect: %s", o.name, o.needless))
		}
		if o.name == "h" {
			o.name = "help"
		}
		c.given[o.name] = append(c.given[o.name], values...)
	}
	return args, nil
}

func commaList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

// action returns what the options ask for.
func (c *call) action(cmd command) (func(*call) error, error) {
	chosen := option{run: cmd.run}
	var actions []string
	for _, o := range cmd.options {
		switch {
		case o.run == nil:
			continue
		case c.has(o.name) && chosen.name != "":
			return nil, usagef("-%s and -%s cannot be given together", chosen.name, o.name)
		case c.has(o.name):
			chosen = o
		}
		actions = append(actions, "-"+o.name)
	}
	if chosen.run == nil {
		return nil, usagef("yarn %s needs one of %s", cmd.names[0], strings.Join(actions, ", "))
	}
	for _, o := range cmd.options {
		if c.has(o.name) && o.with != nil && !slices.Contains(o.with, chosen.name) {
			return nil, usagef("-%s goes with -%s", o.name, strings.Join(o.with, " or -"))
		}
		// Hadoop drops all but the first, which would lose half of a change in silence.
		if o.arity == one && !o.repeats && len(c.given[o.name]) > 1 {
			return nil, usagef("-%s is given twice", o.name)
		}
	}
	return chosen.run, nil
}

func (c *call) has(name string) bool {
	_, given := c.given[name]
	return given
}

// value returns the value of an option that takes one, or nothing if it is not given.
func (c *call) value(name string) string { return strings.TrimSpace(strings.Join(c.given[name], " ")) }

// number returns an option's whole number, or fallback if it is not given.
func (c *call) number(name string, fallback, least, most int64) (int64, error) {
	if !c.has(name) {
		return fallback, nil
	}
	n, err := strconv.ParseInt(c.value(name), 10, 64)
	if err != nil || n < least || n > most {
		return 0, usagef("-%s takes a whole number from %d to %d, not %.40q", name, least, most, c.value(name))
	}
	return n, nil
}

// parsed returns an option's value as an id.
func parsed[T ~string](c *call, name string, parse func(string) (T, error)) (T, error) {
	if !c.has(name) {
		return "", usagef("-%s is missing", name)
	}
	id, err := parse(c.value(name))
	if err != nil {
		return "", usagef("-%s: %w", name, err)
	}
	return id, nil
}

// config returns the client's configuration file. Hadoop's --config names a folder.
func (c *call) config() string {
	if dir := c.configFolder(); dir != "" {
		return filepath.Join(dir, "client.yaml")
	}
	return c.value("config")
}

func (c *call) configFolder() string {
	if info, err := os.Stat(c.value("config")); err == nil && info.IsDir() {
		return c.value("config")
	}
	return ""
}

func (cmd command) help(w io.Writer) {
	fmt.Fprintf(w, "Usage: yarn %s OPTION...\n\n%s. Plyard's own command is %q.\n\n", cmd.names[len(cmd.names)-1], cmd.summary, cmd.native)
	for _, o := range cmd.options {
		if o.help == "" {
			continue
		}
		if o.with != nil {
			o.help = "with -" + strings.Join(o.with, ", -") + ": " + o.help
		}
		fmt.Fprintf(w, "  %s\n        %s\n", strings.TrimSpace("-"+o.name+" "+o.value), o.help)
	}
}
