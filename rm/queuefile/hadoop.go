package queuefile

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
	"github.com/plyard/plyard/rpc/validate"
)

// This file reads values as Hadoop writes them. Each parser is bound to the field that it sets.

// hadoopDefaults starts a configuration with what Hadoop has where its files are silent, and returns root.
func (d *draft) hadoopDefaults(policy pb.Policy, dialect pb.Dialect) *pb.Queue {
	s := fsm.DefaultScheduling(policy)
	s.Dialect, s.EnforceAcls, s.MaxPriority, s.MastersPass = dialect, false, new(int32(0)), true
	s.MinContainer, s.ContainerStep = &pb.Resources{MemoryMib: 1024, Vcores: 1}, &pb.Resources{MemoryMib: 1024, Vcores: 1}
	if policy == pb.Policy_POLICY_CAPACITY {
		s.Preemption.Interval, s.Preemption.TerminationFactor = durationpb.New(3*time.Second), 0.2
	}
	d.config.Scheduling = s
	root := fsm.DefaultSpec(policy, fsm.RootQueue, true)
	root.MaxContainer = map[string]int64{resources.Memory: 8192, resources.VCores: 4}
	return root
}

// javaNumber drops the letter that Java allows after a float.
func javaNumber(s string, least, most float64) (float64, error) {
	if n := len(s); n > 1 && strings.ContainsAny(s[n-1:], "fFdD") && strings.ContainsAny(s[n-2:n-1], "0123456789.") {
		s = s[:n-1]
	}
	return parseNumber(s, least, most)
}

func javaFloat(to *float64, most float64) func(string) error {
	return func(s string) (err error) { *to, err = javaNumber(s, 0, most); return err }
}

// javaFraction cuts a number to 1, and takes a negative one for none.
func javaFraction(to **float64) func(string) error {
	return func(s string) error {
		n, err := javaNumber(s, -largestNumber, largestNumber)
		if *to = new(min(n, 1)); n < 0 {
			*to = nil
		}
		return err
	}
}

// javaCount takes a negative number for none.
func javaCount(to **uint32) func(string) error {
	return func(s string) error {
		n, err := parseWhole(s, math.MinInt32, math.MaxInt32)
		if *to = new(uint32(n)); n < 0 {
			*to = nil
		}
		return err
	}
}

func javaInt(to *int32) func(string) error {
	return func(s string) error {
		n, err := parseWhole(s, math.MinInt32, math.MaxInt32)
		*to = int32(n)
		return err
	}
}

func javaBool(to *bool) func(string) error {
	return func(s string) (err error) { *to, err = parseBool(s); return err }
}

// javaTime takes a negative time for none, and also one that will never come.
func javaTime(to **durationpb.Duration, unit time.Duration) func(string) error {
	return func(s string) error {
		n, err := parseWhole(s, math.MinInt64, math.MaxInt64)
		if *to = durationpb.New(time.Duration(n) * unit); n < 0 || n > int64(math.MaxInt64/unit) || validate.Duration(*to) != nil {
			*to = nil
		}
		return err
	}
}

// commaList splits at commas and white space.
func commaList(s string) []string {
	return strings.Fields(strings.ReplaceAll(s, ",", " "))
}

// hadoopACL reads "users groups". A space at the start means that there are no users, unless it
// only indents a value that has a line of its own.
func hadoopACL(s string) *pb.Acl {
	if strings.Contains(s, "\n") {
		s = strings.TrimSpace(s)
	}
	users, groups, _ := strings.Cut(s, " ")
	if users == "*" || strings.TrimSpace(groups) == "*" {
		return &pb.Acl{Everyone: true}
	}
	return &pb.Acl{Users: commaList(users), Groups: commaList(groups)}
}

func (d *draft) readACL(at place, s string) *pb.Acl {
	acl := hadoopACL(s)
	if users, _, _ := strings.Cut(s, " "); strings.HasSuffix(users, ",") && len(acl.GetGroups()) > 0 {
		d.warn(at, "the first space of an ACL ends its users, so %.80q is taken for a group", acl.GetGroups()[0])
	}
	return acl
}

// hadoopResource returns our name for one of Hadoop's resource types.
func hadoopResource(name string) (string, error) {
	switch strings.ToLower(name) {
	case "memory", "memory-mb":
		return resources.Memory, nil
	case "vcores":
		return resources.VCores, nil
	}
	return resourceName(strings.TrimPrefix(name, "yarn.io/"))
}

var (
	amountWithUnit = regexp.MustCompile(`^([0-9.]+) *([kMGTP]|[KMGTP]i)?$`)
	unitBytes      = map[string]float64{
		"k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50,
	}
)

// hadoopAmount reads a whole amount. Memory is in MiB unless it has a unit, of which G is 10^9.
func hadoopAmount(resource, s string) (int64, error) {
	m := amountWithUnit.FindStringSubmatch(s)
	if m == nil {
		return 0, fmt.Errorf("%.40q is not an amount of %s: write a number, or memory such as 10240 or 10Gi", s, resource)
	}
	n, err := strconv.ParseFloat(m[1], 64)
	if m[2] != "" {
		if n *= unitBytes[m[2]]; resource == resources.Memory {
			n /= 1 << 20
		}
	}
	if err != nil || n > limits.Amount {
		return 0, fmt.Errorf("%.40q is not an amount of %s from 0 to %d", s, resource, int64(limits.Amount))
	}
	return int64(n), nil
}

// eachPair reads "name=value, name=value".
func eachPair(s string, read func(name, value string) error) error {
	for pair := range strings.SplitSeq(strings.TrimRight(s, ", "), ",") {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("%.40q is not of the form name=amount", strings.TrimSpace(pair))
		}
		if err := read(strings.TrimSpace(name), strings.TrimSpace(value)); err != nil {
			return err
		}
	}
	return nil
}

// ReadResources sets the amounts that "memory-mb=1024,vcores=2,yarn.io/gpu=1" names.
func ReadResources(text string, to *pb.Resources) error {
	return eachPair(text, func(name, value string) error {
		resource, err := hadoopResource(name)
		if err != nil {
			return err
		}
		amount, err := hadoopAmount(resource, value)
		all := resources.FromProto(to).Set(resource, amount).Proto()
		to.MemoryMib, to.Vcores, to.Named = all.GetMemoryMib(), all.GetVcores(), all.GetNamed()
		return err
	})
}
