package queuefile

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/plyard/plyard/rm/spelling"
	"github.com/plyard/plyard/rpc/limits"
)

// deepestElement leaves room for <allocations>, an explicit root and a setting around the queues.
const deepestElement = limits.QueueDepth + 4

// declaration has been acted on by decode, and the parser would refuse much of what it may say.
var declaration = regexp.MustCompile(`^\s*<\?xml\s[^>]*\?>`)

type element struct {
	name       string
	at         place
	attributes []xml.Attr
	text       []byte
	children   []*element
}

func (e *element) attribute(name string) (string, bool) {
	for _, a := range e.attributes {
		if a.Name.Local == name {
			return a.Value, true
		}
	}
	return "", false
}

func (e *element) trimmed() string { return strings.TrimSpace(string(e.text)) }

// parseXML returns a file's top element, or nil after a fault. The parser knows no entities but
// XML's own five, so nothing is fetched or multiplied.
func (d *draft) parseXML(file, text string) *element {
	text = declaration.ReplaceAllStringFunc(text, func(s string) string { return strings.Repeat("\n", strings.Count(s, "\n")) })
	decoder, document := xml.NewDecoder(strings.NewReader(text)), &element{}
	for open := []*element{document}; !d.failed(); {
		line, _ := decoder.InputPos()
		at, inner := place{file, line}, open[len(open)-1]
		token, err := decoder.Token()
		switch token := token.(type) {
		case xml.StartElement:
			e := &element{name: token.Name.Local, at: at, attributes: token.Attr}
			inner.children, open = append(inner.children, e), append(open, e)
			d.checkElement(e, len(open)-1, len(document.children))
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			inner.text = append(inner.text, token...)
		}
		switch syntax, broken := errors.AsType[*xml.SyntaxError](err); {
		case broken:
			d.fail(place{file, syntax.Line}, "it is not valid XML: %.200s%s", syntax.Msg, unclosed(inner, syntax))
		case errors.Is(err, io.EOF) && len(document.children) > 0:
			return document.children[0]
		case errors.Is(err, io.EOF):
			d.fail(place{file: file}, "it holds no XML element")
		case err != nil:
			d.fail(at, "it is not valid XML: %.200v", err)
		}
	}
	return nil
}

func (d *draft) checkElement(e *element, depth, tops int) {
	switch {
	case tops > 1:
		d.fail(e.at, "<%.80s> comes after the end of the top element", e.name)
	case depth > deepestElement:
		d.fail(e.at, "its elements nest past the limit on the levels of queues, which is %d", limits.QueueDepth)
	case e.name == "include":
		// To go on without it would apply half of a configuration.
		d.fail(e.at, "no other file is ever included: put its content here")
	}
}

func unclosed(inner *element, err *xml.SyntaxError) string {
	if inner.name == "" || !strings.Contains(err.Msg, "EOF") && !strings.Contains(err.Msg, "closed by") {
		return ""
	}
	return fmt.Sprintf(" (<%.80s> begins on line %d)", inner.name, inner.at.line)
}

func (d *draft) warnOfElement(e *element, known []string) {
	d.warnLazily(e.at, func() string {
		return fmt.Sprintf("unknown element <%.80s> is ignored%s", e.name, didYouMean("<%s>", spelling.Nearest(e.name, known)))
	})
}

// warnOfAttributes leaves alone those that belong to XML itself or to another namespace.
func (d *draft) warnOfAttributes(e *element, known ...string) {
	for _, a := range e.attributes {
		if name := a.Name.Local; a.Name.Space == "" && name != "xmlns" && !slices.Contains(known, name) {
			d.warnLazily(e.at, func() string {
				return fmt.Sprintf("unknown attribute %.80q of <%s> is ignored%s", name, e.name, didYouMean("%s", spelling.Nearest(name, known)))
			})
		}
	}
}

func didYouMean(format, name string) string {
	if name == "" {
		return ""
	}
	return ": did you mean " + fmt.Sprintf(format, name) + "?"
}
