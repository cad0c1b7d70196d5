package yarn

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/cmd/internal/cli/render"
)

// Hadoop's words for what is absent.
const (
	notAvailable     = "N/A"
	defaultPartition = "<DEFAULT_PARTITION>"
)

// A page writes Hadoop's layouts. It escapes what it is given, so that no name can add a line or a
// column. Its writer keeps the first error for Flush.
type page struct{ out *bufio.Writer }

func (p page) linef(format string, args ...any) {
	fmt.Fprintln(p.out, render.Escape(fmt.Sprintf(format, args...)))
}

// field writes a line of a report.
func (p page) field(name, value string) {
	fmt.Fprintf(p.out, "\t%s : %s\n", name, render.Escape(value))
}

// table returns a writer of rows whose cells are right-aligned in these widths, with tabs between them.
func (p page) table(widths ...int) (row func(cells ...string)) {
	return func(cells ...string) {
		for i, cell := range cells {
			cells[i] = fmt.Sprintf("%*s", widths[i], render.Escape(cell))
		}
		fmt.Fprintln(p.out, strings.Join(cells, "\t"))
	}
}

// box writes a table with a title and borders, and its cells centred. The first row is the header.
func (p page) box(title string, rows [][]string) {
	widths, rule := make([]int, len(rows[0])), "+"
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i])+2)
		}
		rule += strings.Repeat("-", widths[i]) + "+"
	}
	centred := func(text string, width int) string {
		spare := width - utf8.RuneCountInString(text)
		return strings.Repeat(" ", spare/2) + text + strings.Repeat(" ", spare-spare/2) + "|"
	}
	p.linef("+%s+", strings.Repeat("-", len(rule)-2))
	p.linef("|%s", centred(title, len(rule)-2))
	p.linef("%s", rule)
	for n, row := range rows {
		line := "|"
		for i, cell := range row {
			line += centred(cell, widths[i])
		}
		if p.linef("%s", line); n == 0 || n == len(rows)-1 {
			p.linef("%s", rule)
		}
	}
}

// unless says that something does not exist, if that is what err means.
func (p page) unless(err error, format string, args ...any) error {
	if status.Code(err) != codes.NotFound {
		return err
	}
	p.linef(format, args...)
	return ErrSaid
}

func digits[N int | int32 | int64 | uint32 | uint64](n N) string { return fmt.Sprint(n) }

// javaSet writes a collection as Java does.
func javaSet(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

// javaFloat writes a float as Java does, but for the exponents of very small and large ones.
func javaFloat(f float64) string {
	text := strconv.FormatFloat(f, 'f', -1, 32)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func millis(t *timestamppb.Timestamp) string {
	return digits(t.AsTime().UnixMilli()) // An absent time is the epoch, and so 0.
}

func date(t *timestamppb.Timestamp) string {
	if t == nil {
		return notAvailable
	}
	return t.AsTime().Local().Format("Mon Jan 02 15:04:05 -0700 2006")
}
