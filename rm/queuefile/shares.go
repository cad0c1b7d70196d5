package queuefile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plyard/plyard/rm/yamlfile"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
	"github.com/plyard/plyard/rpc/validate"
)

// others stands for every resource that a share does not list.
const others = "others"

func absolute(n int64) *pb.Amount { return &pb.Amount{Kind: &pb.Amount_Absolute{Absolute: n}} }

func percentShare(n float64) *pb.Share {
	return &pb.Share{Others: &pb.Amount{Kind: &pb.Amount_Percent{Percent: n}}}
}

func weightShare(n float64) *pb.Share {
	return &pb.Share{Others: &pb.Amount{Kind: &pb.Amount_Weight{Weight: n}}}
}

func is[Kind any](a *pb.Amount) bool { _, ok := a.GetKind().(Kind); return ok }

var (
	isAbsolute = is[*pb.Amount_Absolute]
	isWeight   = is[*pb.Amount_Weight]
)

// amountIn returns what a share has of one resource, or nil.
func amountIn(share *pb.Share, resource string) *pb.Amount {
	if amount, listed := share.GetResources()[resource]; listed {
		return amount
	}
	return share.GetOthers()
}

func resourceName(s string) (string, error) {
	switch lower := strings.ToLower(s); lower {
	case resources.Memory, resources.VCores:
		return lower, nil
	case others:
		return "", errors.New(`"others" cannot name a resource here`)
	}
	return s, validate.ResourceName(s)
}

func checkResourceCount(n int) error {
	return limits.Check("named resources", n, limits.NamedResources)
}

func parseAbsolute(resource, s string) (int64, error) {
	if resource == resources.Memory {
		return resources.ParseMiB(s)
	}
	if s == "0" {
		return 0, nil // A container has some of what it names, but a queue may be allowed none.
	}
	return resources.ParseNamed(resource, s)
}

func formatAbsolute(resource string, n int64) string {
	if resource == resources.Memory {
		return resources.FormatMiB(n)
	}
	if n == 0 {
		return "0"
	}
	return resources.FormatNamed(resource, n)
}

// parseAmount reads 40%, 40% of cluster, 2w, or an absolute amount.
func parseAmount(resource, s string) (*pb.Amount, error) {
	s = strings.ToLower(strings.Join(strings.Fields(s), " "))
	if percent, ok := strings.CutSuffix(s, " of cluster"); ok {
		n, err := parsePercent(percent)
		return &pb.Amount{Kind: &pb.Amount_PercentOfCluster{PercentOfCluster: n}}, err
	}
	if weight, ok := strings.CutSuffix(s, "w"); ok {
		n, err := asNumber.parse(weight)
		return weightShare(n).GetOthers(), err
	}
	if strings.HasSuffix(s, "%") {
		n, err := parsePercent(s)
		return percentShare(n).GetOthers(), err
	}
	if resource == others {
		return nil, fmt.Errorf("%.40q is not a share: write one such as 40%% or {memory: 10GiB, vcores: 4}", s)
	}
	n, err := parseAbsolute(resource, s)
	return absolute(n), err
}

func formatAmount(resource string, a *pb.Amount) string {
	switch kind := a.GetKind().(type) {
	case *pb.Amount_Absolute:
		return formatAbsolute(resource, kind.Absolute)
	case *pb.Amount_Percent:
		return asPercent.format(kind.Percent)
	case *pb.Amount_PercentOfCluster:
		return asPercent.format(kind.PercentOfCluster) + " of cluster"
	case *pb.Amount_Weight:
		return formatNumber(kind.Weight) + "w"
	}
	return "nothing"
}

// byResource reads a mapping from resources.
func (l layout) byResource(read func(resource, amount string) error) yamlfile.Reader {
	return func(node *yaml.Node) error {
		if err := checkResourceCount(len(node.Content)/2 - len([]string{resources.Memory, resources.VCores, others})); err != nil {
			return yamlfile.At(node, err)
		}
		return l.warn.Pairs(strings.TrimSpace, func(key, value *yaml.Node) error {
			resource, err := resourceName(key.Value)
			if strings.EqualFold(key.Value, others) {
				resource, err = others, nil
			}
			if err != nil {
				return yamlfile.At(key, err)
			}
			l.warnOfResource(key)
			return yamlfile.Scalar(func(s string) error { return read(resource, strings.TrimSpace(s)) })(value)
		})(node)
	}
}

// share binds a guarantee or a maximum. refuse judges the kind of each amount.
func (l layout) share(to **pb.Share, refuse func(*pb.Amount) error) value {
	read := func(node *yaml.Node) error {
		share := &pb.Share{Resources: map[string]*pb.Amount{}}
		set := func(resource, s string) error {
			amount, err := parseAmount(resource, s)
			if err != nil {
				return err
			}
			if *to = share; resource == others {
				share.Others = amount
			} else {
				share.Resources[resource] = amount
			}
			return refuse(amount)
		}
		if *to = nil; node.Kind == yaml.MappingNode {
			return l.byResource(set)(node)
		}
		return yamlfile.Scalar(func(s string) error {
			if strings.EqualFold(s, "none") {
				return nil
			}
			return set(others, s)
		})(node)
	}
	return value{read, func() string { return FormatShare(*to) }}
}

// FormatShare writes a guarantee or a maximum as our YAML does.
func FormatShare(share *pb.Share) string {
	var parts []string
	for _, resource := range inOrder(share.GetResources()) {
		parts = append(parts, quote(resource)+": "+formatAmount(resource, share.GetResources()[resource]))
	}
	switch {
	case share.GetOthers() == nil && len(parts) == 0:
		return "none"
	case len(parts) == 0:
		return formatAmount(others, share.GetOthers())
	case share.GetOthers() != nil:
		parts = append(parts, others+": "+formatAmount(others, share.GetOthers()))
	}
	return braces(parts)
}

// inOrder returns memory, vcores, and then the named resources.
func inOrder[V any](amounts map[string]V) []string {
	rank := map[string]int{resources.Memory: -2, resources.VCores: -1}
	names := slices.Sorted(maps.Keys(amounts))
	slices.SortStableFunc(names, func(a, b string) int { return rank[a] - rank[b] })
	return names
}

// amounts binds absolute amounts. Those that are read are laid over those that are there.
func (l layout) amounts(get func() map[string]int64, set func(map[string]int64)) value {
	read := func(node *yaml.Node) error {
		own := map[string]int64{}
		err := l.byResource(func(resource, s string) (err error) {
			if _, err = resourceName(resource); err == nil {
				own[resource], err = parseAbsolute(resource, s)
			}
			return err
		})(node)
		set(merged(get(), own))
		return err
	}
	return value{read, func() string {
		var parts []string
		amounts := get()
		for _, resource := range inOrder(amounts) {
			parts = append(parts, quote(resource)+": "+formatAbsolute(resource, amounts[resource]))
		}
		return braces(parts)
	}}
}

// size binds a size. A resource that it does not name is 0.
func (l layout) size(to **pb.Resources) value {
	v := l.amounts(func() map[string]int64 {
		amounts, size := map[string]int64{}, resources.FromProto(*to)
		for _, resource := range size.Kinds() {
			if n := size.Of(resource); n != 0 {
				amounts[resource] = n
			}
		}
		return amounts
	}, func(amounts map[string]int64) { *to = resourcesOf(amounts) })
	return value{func(node *yaml.Node) error { *to = nil; return v.read(node) }, v.text}
}

// resourcesOf returns nil for nothing, so that there is one way to say it.
func resourcesOf(amounts map[string]int64) *pb.Resources {
	var size resources.Resources
	for resource, n := range amounts {
		size = size.Set(resource, n)
	}
	return sizeOrNil(size)
}

func sizeOrNil(size resources.Resources) *pb.Resources {
	if size.IsZero() {
		return nil
	}
	return size.Proto()
}
