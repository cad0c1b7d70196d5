package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/resources"
)

// configFlag names the flag, common to all commands, that gives a file of settings.
const configFlag = "config"

// A sizeFlag is a positive amount of memory, in MiB. It is zero until it is given.
type sizeFlag int64

func (s *sizeFlag) Type() string { return "SIZE" }

func (s *sizeFlag) String() string {
	if *s == 0 {
		return ""
	}
	return resources.FormatMiB(int64(*s))
}

func (s *sizeFlag) Set(text string) error {
	mib, err := resources.ParseMiB(text)
	if err != nil {
		return err
	}
	if mib == 0 {
		return errors.New("a size must be at least 1MiB")
	}
	*s = sizeFlag(mib)
	return nil
}

// A countFlag is a whole number with a least value. It is always decimal: 010 is ten.
type countFlag struct {
	n     uint32
	least uint32
}

func (c *countFlag) Type() string   { return "N" }
func (c *countFlag) String() string { return strconv.FormatUint(uint64(c.n), 10) }

func (c *countFlag) Set(text string) error {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
	if errors.Is(err, strconv.ErrRange) {
		return errors.New("the number is too large")
	}
	if err != nil || uint32(n) < c.least {
		return fmt.Errorf("give a whole number, %d or more", c.least)
	}
	c.n = uint32(n)
	return nil
}

// A spanFlag is a positive duration. It is zero until it is given.
type spanFlag time.Duration

func (s *spanFlag) Type() string { return "DURATION" }

func (s *spanFlag) String() string {
	if *s == 0 {
		return ""
	}
	return time.Duration(*s).String()
}

func (s *spanFlag) Set(text string) error {
	d, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || d <= 0 {
		return errors.New("give a positive duration, such as 90s, 10m or 1h30m")
	}
	*s = spanFlag(d)
	return nil
}

// A resourceFlag collects named resources, one NAME=N for each use of the flag.
type resourceFlag map[string]int64

func (r *resourceFlag) Type() string { return "NAME=N" }

func (r *resourceFlag) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(*r)) {
		pairs = append(pairs, fmt.Sprintf("%s=%d", name, (*r)[name]))
	}
	return strings.Join(pairs, " ")
}

func (r *resourceFlag) Set(text string) error {
	name, amount, _ := strings.Cut(text, "=")
	if strings.TrimSpace(amount) == "" {
		return errors.New("give a name and an amount, such as gpu=2")
	}
	n, err := resources.ParseNamed(strings.TrimSpace(name), amount)
	if err != nil {
		return err
	}
	if *r == nil {
		*r = resourceFlag{}
	}
	(*r)[strings.TrimSpace(name)] = n
	return nil
}

// A momentFlag is a time in the past: a duration ago, or a date with or without its time, which is
// local unless it names a zone.
type momentFlag time.Time

func (m *momentFlag) Type() string   { return "WHEN" }
func (m *momentFlag) String() string { return wording.Time(time.Time(*m)) }

func (m *momentFlag) Set(text string) error {
	text = strings.TrimSpace(text)
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		*m = momentFlag(time.Now().Add(-ago))
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*m = momentFlag(at)
			return nil
		}
	}
	return errors.New(`give a duration such as 90m, a date such as 2026-03-01, or both date and time as "2026-03-01 08:00"`)
}

// completeFlag says how a shell completes a flag's value.
func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag's name is misspelt in the code.
	}
}

// takes accepts exactly the arguments that are named, and says which is missing or extra.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s is missing", names[len(args)])
		case len(args) > len(names):
			return fmt.Errorf("unexpected argument %.80q", args[len(names)])
		default:
			return nil
		}
	}
}
