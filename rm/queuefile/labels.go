package queuefile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plyard/plyard/rm/yamlfile"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// asLabelSource reads who gives nodes their labels.
var asLabelSource = notation[bool]{
	func(s string) (bool, error) {
		if s = strings.ToLower(s); s != "admin" && s != "nodes" {
			return false, fmt.Errorf("%.40q is neither admin nor nodes", s)
		}
		return s == "nodes", nil
	},
	func(fromNodes bool) string {
		if fromNodes {
			return "nodes"
		}
		return "admin"
	},
}

var asLabel = notation[string]{
	func(s string) (string, error) {
		if s == "" {
			return "", nil
		}
		return s, constraint.CheckLabel(s)
	},
	func(s string) string { return `"` + s + `"` },
}

// labelsIn reads a list with commas. It returns nil for all labels.
func labelsIn(list string) (*pb.LabelList, error) {
	names := slices.Compact(slices.Sorted(slices.Values(commaList(list))))
	if slices.Contains(names, "*") {
		return nil, nil
	}
	err := limits.Check("node labels", len(names), limits.Labels)
	for _, name := range names {
		err = cmp.Or(err, constraint.CheckLabel(name))
	}
	return &pb.LabelList{Names: names}, err
}

func (layout) labels(to **pb.LabelList) value {
	read := func(node *yaml.Node) error {
		if word := strings.ToLower(strings.TrimSpace(node.Value)); word == "all" || word == "none" {
			if *to = nil; word == "none" {
				*to = &pb.LabelList{}
			}
			return nil
		}
		var names []string
		if err := yamlfile.List(yamlfile.Scalar(func(s string) error { names = append(names, s); return nil }))(node); err != nil {
			return err
		}
		list, err := labelsIn(strings.Join(names, ","))
		if *to = list; err != nil {
			return yamlfile.At(node, err)
		}
		return nil
	}
	return value{read, func() string {
		if *to == nil {
			return "all"
		}
		var names []string
		for _, name := range (*to).GetNames() {
			names = append(names, quote(name))
		}
		return brackets(names)
	}}
}

func (l layout) ofLabelShare(s *pb.LabelShare) []field {
	return []field{
		{"guarantee", l.share(&s.Guarantee, refuseInGuarantee), capacityOnly},
		{"maximum", l.share(&s.Maximum, refuseInMaximum), notFIFO},
		{"master-share", bind(&s.MasterShare, optional(asFraction)), nil},
	}
}

func (l layout) labelShares(to *map[string]*pb.LabelShare) value {
	read := func(node *yaml.Node) error {
		*to = map[string]*pb.LabelShare{}
		return l.warn.Pairs(strings.TrimSpace, func(key, value *yaml.Node) error {
			label, share := strings.TrimSpace(key.Value), &pb.LabelShare{}
			if err := cmp.Or(constraint.CheckLabel(label), limits.Check("node labels", len(*to)+1, limits.Labels)); err != nil {
				return yamlfile.At(key, err)
			}
			if (*to)[label] = share; value.Kind == yaml.ScalarNode && value.Value != "" {
				return yamlfile.At(value, errors.New("expected a label's settings, such as {guarantee: 50%, maximum: 80%}"))
			}
			return l.warn.Section(keysOf(l.ofLabelShare(share)))(value)
		})(node)
	}
	return value{read, func() string {
		var parts []string
		for _, label := range slices.Sorted(maps.Keys(*to)) {
			parts = append(parts, quote(label)+": "+inline((*to)[label], l.ofLabelShare))
		}
		return braces(parts)
	}}
}

func mayUse(q *pb.Queue, label string) bool {
	return label == "" || q.GetLabels() == nil || slices.Contains(q.GetLabels().GetNames(), label)
}

func hasLabelGuarantee(q *pb.Queue) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(q.GetLabelShares())), func(s *pb.LabelShare) bool { return s.GetGuarantee() != nil })
}

// checkLabelAccess holds a queue, or a template, to the labels of its parent.
func (d *draft) checkLabelAccess(q, parent *pb.Queue, path ids.Queue) {
	switch beyond := slices.IndexFunc(q.GetLabels().GetNames(), func(label string) bool { return !mayUse(parent, label) }); {
	case beyond >= 0:
		d.faultIn(path, "labels", "it may use the label %s, and its parent may not", q.GetLabels().GetNames()[beyond])
	case q.GetLabels() == nil && parent.GetLabels() != nil:
		d.faultIn(path, "labels", "it may use all labels, and its parent may not")
	case !q.GetParent() && !mayUse(q, q.GetDefaultLabel()):
		d.faultIn(path, "default-label", "its default label is %s, which it may not use", q.GetDefaultLabel())
	}
	for _, label := range slices.Sorted(maps.Keys(q.GetLabelShares())) {
		if !mayUse(q, label) && q.GetLabelShares()[label].GetGuarantee() != nil {
			d.warn(d.placeOf(path, "label-shares"), "queue %s has a guarantee of the label %s, which it may not use", path, label)
		}
	}
}

// checkLabelShares judges each label's shares as those of a tree of their own, which has the queues
// that name the label and those above them.
func (d *draft) checkLabelShares() {
	trees := map[string]map[ids.Queue]*pb.Queue{}
	for _, q := range d.config.GetQueues() {
		for label := range q.GetLabelShares() {
			if trees[label] == nil {
				trees[label] = map[ids.Queue]*pb.Queue{}
			}
			for path := range pathOf(q).Lineage() {
				if trees[label][path] != nil {
					break
				}
				share := d.queues[path].GetLabelShares()[label]
				trees[label][path] = &pb.Queue{Path: string(path), Guarantee: share.GetGuarantee(), Maximum: share.GetMaximum()}
			}
		}
	}
	for _, label := range slices.Sorted(maps.Keys(trees)) {
		there := &draft{config: &pb.QueueConfig{}, queues: trees[label], file: d.file, places: map[setting]place{}, label: label}
		for _, path := range slices.Sorted(maps.Keys(there.queues)) {
			there.config.Queues, there.places[setting{path, ""}] = append(there.config.Queues, there.queues[path]), d.placeOf(path, "label-shares")
		}
		children := childrenIn(there.config)
		there.checkShares(children)
		d.err = cmp.Or(d.err, there.err)
		for _, q := range there.config.GetQueues() {
			if parent := there.queues[pathOf(q).Parent()]; parent != nil && pathOf(parent).Parent() != "" && parent.GetGuarantee() == nil && q.GetGuarantee() != nil {
				d.warn(there.where(q, ""), "queue %s has a guarantee of the label %s, which comes to nothing: its parent has none", q.GetPath(), label)
			}
		}
	}
}
