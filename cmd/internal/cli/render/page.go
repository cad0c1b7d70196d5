package render

import (
	"cmp"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Absent stands for a figure that is not known, and for an empty cell.
const Absent = "-"

// A Page collects lines, fields and tables. It escapes all that it is given. The zero value is empty.
type Page struct {
	text strings.Builder
	rows [][]string // the rows since the last line, which share their columns
}

// Line adds a line by itself, and so ends a table or a run of fields.
func (p *Page) Line(text string) {
	p.flush()
	p.text.WriteString(Escape(text) + "\n")
}

// Row adds a row of a table, whose first row is its header.
func (p *Page) Row(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = cmp.Or(Escape(cell), Absent)
	}
	p.rows = append(p.rows, row)
}

// Field adds a named value, unless it is empty.
func (p *Page) Field(name, value string) {
	if value != "" {
		p.Row(name+":", value)
	}
}

// WriteTo writes the page.
func (p *Page) WriteTo(w io.Writer) (int64, error) {
	p.flush()
	n, err := io.WriteString(w, p.text.String())
	return int64(n), err
}

func (p *Page) flush() {
	var widths []int
	for _, row := range p.rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], columns(cell))
		}
	}
	for _, row := range p.rows {
		for i, cell := range row {
			p.text.WriteString(cell)
			if i < len(row)-1 {
				p.text.WriteString(strings.Repeat(" ", widths[i]-columns(cell)+2))
			}
		}
		p.text.WriteByte('\n')
	}
	p.rows = nil
}

// columns returns how wide s is on a terminal, where text/tabwriter would count its runes.
func columns(s string) int {
	n := 0
	for _, r := range s {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

// Clip cuts s to so many columns of a terminal, and marks the cut.
func Clip(s string, most int) string {
	if columns(s) <= most {
		return s
	}
	for i, r := range s {
		if most -= columns(string(r)); most < 1 {
			return s[:i] + "…"
		}
	}
	return s
}
