package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/plyard/plyard/rpc/resources"
)

// The methods below add an entry to a daemon's table. Its default is what the field holds.

func (s settings) text(field *string, name, help string) { s.StringVar(field, name, *field, help) }

func (s settings) host(field *string, name, help string) { s.Var((*hostFlag)(field), name, help) }

func (s settings) span(field *time.Duration, name, help string) {
	s.Var((*spanFlag)(field), name, help)
}

func (s settings) bytes(field *int64, name, help string) { s.Var((*bytesFlag)(field), name, help) }

func (s settings) port(field *int, name, help string) {
	s.Var(numberFlag[int]{field, "PORT", 1, math.MaxUint16}, name, help)
}

func (s settings) optionalPort(field *int, name, help string) {
	s.Var(numberFlag[int]{field, "PORT", 0, math.MaxUint16}, name, help+"; 0 means nowhere")
}

func (s settings) toggle(field *bool, name, help string) {
	s.VarPF((*toggleFlag)(field), name, "", help).NoOptDefVal = "true"
}

const nameHelp = "join under this `NAME`, and later insist on it (default: the host name up to its first dot)"

func (s settings) token(field *string) {
	s.text(field, "token", "get credentials with this join `TOKEN`, if there are none; other accounts can read a flag, but not PLYARD_TOKEN")
}

func (s settings) addresses(field *[]string, name, help string) {
	s.Var(&listFlag{kind: "HOST:PORT", separator: ",", add: func(address string) error {
		host, port, _ := net.SplitHostPort(address)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" || strings.ContainsAny(host, "/ ") {
			return errors.New("write each address as HOST:PORT or [IPV6]:PORT, with commas between them")
		}
		*field = append(*field, address)
		return nil
	}}, name, help)
}

// A numberFlag is a whole number in a range. It is always decimal: 010 is ten.
type numberFlag[N int | int64 | uint64] struct {
	field       *N
	kind        string
	least, most int64
}

// number returns the flag of a count.
func number[N int | int64 | uint64](field *N, least int64) numberFlag[N] {
	return numberFlag[N]{field, "N", least, math.MaxInt32}
}

func (f numberFlag[N]) Type() string   { return f.kind }
func (f numberFlag[N]) String() string { return fmt.Sprint(*f.field) }

func (f numberFlag[N]) Set(text string) error {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < f.least || n > f.most {
		return fmt.Errorf("give a whole number from %d to %d", f.least, f.most)
	}
	*f.field = N(n)
	return nil
}

// A hostFlag is a name or an IP address. An IPv6 address may keep the brackets that it has before a port.
type hostFlag string

func (h *hostFlag) Type() string   { return "HOST" }
func (h *hostFlag) String() string { return string(*h) }

func (h *hostFlag) Set(text string) error {
	host := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "["), "]")
	if _, err := netip.ParseAddr(host); err != nil && strings.ContainsAny(host, ":/[], ") {
		return errors.New("give one host name or IP address, with no port: each port has a setting of its own")
	}
	*h = hostFlag(host)
	return nil
}

// A bytesFlag is written like any size, and kept in bytes. It may be zero.
type bytesFlag int64

func (b *bytesFlag) Type() string   { return "SIZE" }
func (b *bytesFlag) String() string { return resources.FormatMiB(int64(*b) >> 20) }

func (b *bytesFlag) Set(text string) error {
	mib, err := resources.ParseMiB(text)
	*b = bytesFlag(mib << 20)
	return err
}

// A toggleFlag is a boolean that also knows the words that people write in YAML.
type toggleFlag bool

func (t *toggleFlag) Type() string   { return "bool" }
func (t *toggleFlag) String() string { return strconv.FormatBool(bool(*t)) }

func (t *toggleFlag) Set(text string) error {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		*t = true
	case "false", "no", "off", "0":
		*t = false
	default:
		return errors.New("choose true or false")
	}
	return nil
}

// A listFlag may be repeated, and takes several items at once with a separator between them.
type listFlag struct {
	kind, separator string
	add             func(item string) error
}

func (l *listFlag) Type() string   { return l.kind }
func (l *listFlag) String() string { return "" }

func (l *listFlag) Set(text string) error {
	for item := range strings.SplitSeq(text, l.separator) {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		if err := l.add(item); err != nil {
			return err
		}
	}
	return nil
}

// A levelFlag is the least grave level that is logged.
type levelFlag slog.Level

func (l *levelFlag) Type() string   { return "LEVEL" }
func (l *levelFlag) String() string { return strings.ToLower(slog.Level(*l).String()) }

func (l *levelFlag) Set(text string) error {
	if (*slog.Level)(l).UnmarshalText([]byte(strings.TrimSpace(text))) != nil {
		return errors.New("choose debug, info, warn or error")
	}
	return nil
}
