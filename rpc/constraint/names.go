package constraint

import (
	"fmt"
	"regexp"

	"github.com/plyard/plyard/rpc/limits"
)

var (
	plainName  = regexp.MustCompile(`^[0-9a-zA-Z][0-9a-zA-Z_-]*$`)
	dottedName = regexp.MustCompile(`^[0-9a-zA-Z][0-9a-zA-Z_.-]*$`)
)

// CheckAttributeName checks the name of an attribute, without its prefix.
func CheckAttributeName(name string) error { return check("name an attribute", name, plainName) }

// CheckAttributeValue checks the value of an attribute, which may be empty.
func CheckAttributeValue(value string) error {
	if value == "" {
		return nil
	}
	return check("be the value of an attribute", value, dottedName)
}

// CheckLabel checks the name of a node label.
func CheckLabel(name string) error { return check("name a label", name, plainName) }

// CheckTag checks a tag of containers.
func CheckTag(tag string) error { return check("be a tag", tag, dottedName) }

func check(what, text string, form *regexp.Regexp) error {
	if len(text) <= limits.NameBytes && form.MatchString(text) {
		return nil
	}
	others := "_ and -"
	if form == dottedName {
		others = "., _ and -"
	}
	return fmt.Errorf("%.80q cannot %s: use a letter or digit, then letters, digits, %s, up to %d in all", text, what, others, limits.NameBytes)
}
