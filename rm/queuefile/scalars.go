package queuefile

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// largestNumber bounds weights and factors, so that their products with any amount stay finite.
const largestNumber = 1e12

// A notation is how one kind of single value is written. What format writes, parse reads back exactly.
type notation[T any] struct {
	parse  func(string) (T, error)
	format func(T) string
}

var (
	asBool     = notation[bool]{parseBool, strconv.FormatBool}
	asCount    = whole[uint32](0, math.MaxInt32)
	asPriority = whole[int32](math.MinInt32, math.MaxInt32)
	asNumber   = notation[float64]{func(s string) (float64, error) { return parseNumber(s, 0, largestNumber) }, formatNumber}
	asFraction = fractionUpTo(1)
	asPercent  = notation[float64]{parsePercent, func(n float64) string { return formatNumber(n) + "%" }}
	asTime     = notation[*durationpb.Duration]{parseTime, formatTime}
	asName     = notation[string]{func(s string) (string, error) { return s, validate.Name("the name", s) }, quote}
	asState    = notation[bool]{parseState, func(stopped bool) string { return map[bool]string{false: "running", true: "stopped"}[stopped] }}

	policies    = words[pb.Policy]{1: "capacity", "fair", "fifo"}
	calculators = words[pb.Calculator]{1: "dominant", "memory"}
	orderings   = words[pb.Ordering]{1: "fifo", "fair", "drf", "utilization", "priority-utilization"}
)

// words are the names of an enum's values, by number.
type words[E ~int32] []string

func (w words[E]) name(e E) string {
	if e < 1 || int(e) >= len(w) {
		return fmt.Sprint(int32(e))
	}
	return w[e]
}

func (w words[E]) parse(s string) (E, error) {
	if i := slices.Index(w, strings.ToLower(s)); i > 0 {
		return E(i), nil
	}
	return 0, fmt.Errorf("%.40q is none of %s", s, strings.Join(w[1:], ", "))
}

func (w words[E]) notation() notation[E] { return notation[E]{w.parse, w.name} }

// orNone lets a value be absent.
func orNone[T any](n notation[*T]) notation[*T] {
	parse := func(s string) (*T, error) {
		if strings.EqualFold(s, "none") {
			return nil, nil
		}
		return n.parse(s)
	}
	return notation[*T]{parse, func(v *T) string {
		if v == nil {
			return "none"
		}
		return n.format(v)
	}}
}

func optional[T any](n notation[T]) notation[*T] {
	parse := func(s string) (*T, error) { v, err := n.parse(s); return &v, err }
	return orNone(notation[*T]{parse, func(v *T) string { return n.format(*v) }})
}

func whole[N int32 | uint32](least, most int64) notation[N] {
	parse := func(s string) (N, error) { n, err := parseWhole(s, least, most); return N(n), err }
	return notation[N]{parse, func(n N) string { return fmt.Sprint(n) }}
}

func parseWhole(s string, least, most int64) (int64, error) {
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%.40q is not a whole number from %d to %d", s, least, most)
	}
	return n, nil
}

var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)

func parseNumber(s string, least, most float64) (float64, error) {
	s = strings.TrimSpace(s)
	n, err := strconv.ParseFloat(s, 64)
	if err != nil || n < least || n > most || !decimal.MatchString(s) {
		return 0, fmt.Errorf("%.40q is not a number from %s to %s", s, formatNumber(least), formatNumber(most))
	}
	if n == 0 {
		return 0, nil // Not minus zero.
	}
	return n, nil
}

func formatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// roughly writes a result of arithmetic without the noise in its last digits.
func roughly(n float64) string { return formatNumber(math.Round(n*1000) / 1000) }

func parsePercent(s string) (float64, error) {
	number, ok := strings.CutSuffix(s, "%")
	n, err := parseNumber(number, 0, 100)
	if !ok || err != nil {
		return 0, fmt.Errorf("%.40q is not a percentage from 0%% to 100%%", s)
	}
	return n, nil
}

// fractionUpTo reads 0.07 and 7% alike. It moves the point in decimal, where that is exact.
func fractionUpTo(most float64) notation[float64] {
	parse := func(s string) (float64, error) {
		number, isPercent := strings.CutSuffix(s, "%")
		if isPercent {
			number = strings.TrimSpace(number) + "e-2"
		}
		n, err := parseNumber(number, 0, most)
		if err != nil {
			return 0, fmt.Errorf("%.40q is not a share from 0%% to %s%%", s, formatNumber(100*most))
		}
		return n, nil
	}
	return notation[float64]{parse, func(n float64) string {
		percent, finite := new(big.Rat).SetString(formatNumber(n) + "e2")
		if !finite {
			return formatNumber(n)
		}
		digits, _ := percent.FloatPrec()
		return percent.FloatString(digits) + "%"
	}}
}

func parseBool(s string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(s)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false", s)
}

func parseState(s string) (stopped bool, err error) {
	state, err := words[int32]{1: "running", "stopped"}.parse(s)
	return state == 2, err
}

func parseTime(s string) (*durationpb.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(s, " ", "")))
	if err != nil || validate.Duration(durationpb.New(d)) != nil {
		return nil, fmt.Errorf("%.40q is not a duration of up to ten years, such as 90s, 10m or 1h30m", s)
	}
	return durationpb.New(d), nil
}

func formatTime(d *durationpb.Duration) string {
	if d == nil {
		return "none"
	}
	text := d.AsDuration().String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zero) {
			text = text[:len(text)-2]
		}
	}
	return text
}

// positive refuses a time of 0.
func positive(n notation[*durationpb.Duration]) notation[*durationpb.Duration] {
	return notation[*durationpb.Duration]{func(s string) (*durationpb.Duration, error) {
		d, err := n.parse(s)
		if err == nil && d.AsDuration() == 0 {
			return nil, fmt.Errorf("%.40q must be longer than 0", s)
		}
		return d, err
	}, n.format}
}

var plain = regexp.MustCompile(`^\w[\w@./%-]*$`)

// quote writes text as YAML.
func quote(s string) string {
	if plain.MatchString(s) && !strings.EqualFold(s, "null") {
		return s
	}
	return strconv.Quote(s)
}
