package yarn

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/plyard/plyard/rpc/constraint"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// This file reads the small languages in which Hadoop's commands name nodes, attributes and labels.

var (
	comment    = regexp.MustCompile(`(^|\s)#.*`)
	spacedMark = regexp.MustCompile(`[ \t]*([,(])[ \t]*|[ \t]+([)=]|:[^:]|:$)`)
	// An attribute is NAME[(TYPE)][=VALUE], and a label NAME[(exclusive=BOOL)].
	attributeForm = regexp.MustCompile(`^([^()=]*)(?:\(([^()]*)\))?\s*(?:=(.*))?$`)
	labelForm     = regexp.MustCompile(`(?i)^([^()]*)(?:\(exclusive=\s*(true|false)\))?$`)
)

// entries splits a text at white space, but for comments and the spaces that cannot mean an end.
// After a colon or an equals sign the next word tells: it begins an entry only if it has the mark.
func entries(text, mark string) (all []string) {
	text = comment.ReplaceAllString(strings.TrimPrefix(text, "\ufeff"), "$1")
	for _, word := range strings.Fields(spacedMark.ReplaceAllString(text, "$1$2")) {
		if last := len(all) - 1; last >= 0 && !strings.Contains(word, mark) && strings.ContainsAny(all[last][len(all[last])-1:], ":=") {
			all[last] += word
		} else {
			all = append(all, word)
		}
	}
	return all
}

// parseAttributeMappings reads "node:a=1,b(STRING)=2 node:c".
func parseAttributeMappings(text string) (nodes []*pb.NodeAttributes, err error) {
	for _, entry := range entries(text, ":") {
		colon := strings.LastIndexByte(entry, ':') // The node may be HOST:PORT, or an IPv6 address.
		if colon <= 0 || strings.ContainsAny(entry[:colon], "=,") {
			return nil, fmt.Errorf("%.80q is not of the form node:name=value,name=value", entry)
		}
		attributes, err := ParseAttributes(entry[colon+1:])
		if err != nil {
			return nil, fmt.Errorf("node %.80q: %w", entry[:colon], err)
		}
		nodes = append(nodes, &pb.NodeAttributes{Node: entry[:colon], Attributes: attributes})
	}
	if len(nodes) == 0 {
		return nil, errors.New("no node is named: write node:name=value")
	}
	return nodes, nil
}

// ParseAttributes reads an admin's "a=1,b(STRING)=2,c". A later value replaces an earlier one.
func ParseAttributes(text string) (map[string]string, error) {
	attributes := map[string]string{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		parts := attributeForm.FindStringSubmatch(item)
		if parts == nil {
			return nil, fmt.Errorf("%.80q is not of the form name=value or name(STRING)=value", item)
		}
		name, kind, value := strings.TrimSpace(parts[1]), strings.TrimSpace(parts[2]), strings.TrimSpace(parts[3])
		if strings.HasPrefix(name, constraint.FromNode+"/") {
			return nil, fmt.Errorf("%.80q is the node's own: change its provider", name)
		}
		if kind != "" && !strings.EqualFold(kind, "STRING") {
			return nil, fmt.Errorf("%.80q has the type %.40q: the only type is STRING", name, kind)
		}
		name = strings.TrimPrefix(name, constraint.FromAdmin+"/")
		if err := cmp.Or(constraint.CheckAttributeName(name), constraint.CheckAttributeValue(value)); err != nil {
			return nil, err
		}
		attributes[name] = value
	}
	return attributes, nil
}

// parseLabels reads "a(exclusive=false),b".
func parseLabels(text string) (labels []*pb.NodeLabel, err error) {
	for _, item := range commaList(strings.Join(entries(text, "("), ",")) {
		parts := labelForm.FindStringSubmatch(item)
		if parts == nil {
			return nil, fmt.Errorf("%.80q is not of the form label, label(exclusive=true) or label(exclusive=false)", item)
		}
		labels = append(labels, &pb.NodeLabel{Name: parts[1], Shared: strings.EqualFold(parts[2], "false")})
	}
	return labels, nil
}

// parseLabelMappings reads "node=label node,label node". A node with no label loses the one that it has.
func parseLabelMappings(text string) (nodes []*pb.LabelAssignment, err error) {
	for _, entry := range entries(text, "=") {
		node, rest, _ := strings.Cut(strings.ReplaceAll(entry, "=", ","), ",")
		labels := commaList(rest)
		if node == "" || len(labels) > 1 {
			return nil, fmt.Errorf("%.80q is not of the form node=label: a node has one label, and spaces come between nodes", entry)
		}
		nodes = append(nodes, &pb.LabelAssignment{Node: node, Label: strings.Join(labels, "")})
	}
	return nodes, nil
}
