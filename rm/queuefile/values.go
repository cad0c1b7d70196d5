package queuefile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plyard/plyard/rm/spelling"
	"github.com/plyard/plyard/rm/yamlfile"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

func bind[T any](to *T, n notation[T]) value {
	read := yamlfile.Scalar(func(s string) (err error) { *to, err = n.parse(strings.TrimSpace(s)); return err })
	return value{read, func() string { return n.format(*to) }}
}

func braces(parts []string) string   { return "{" + strings.Join(parts, ", ") + "}" }
func brackets(parts []string) string { return "[" + strings.Join(parts, ", ") + "]" }

func keysOf(fields []field) yamlfile.Keys {
	keys := make(yamlfile.Keys, len(fields))
	for _, f := range fields {
		keys[f.key] = f.read
	}
	return keys
}

// differences returns a "key: value" for each field that is not as it is in base.
func differences(base, fields []field) (lines []string) {
	for i, f := range fields {
		if text := f.text(); text != base[i].text() {
			lines = append(lines, f.key+": "+text)
		}
	}
	return lines
}

// inline writes a message as a mapping of the fields that are set.
func inline[M any](m *M, fields func(*M) []field) string {
	return braces(differences(fields(new(M)), fields(m)))
}

func listOf[M any](l layout, to *[]*M, fields func(*M) []field) value {
	item := func(node *yaml.Node) error {
		m := new(M)
		*to = append(*to, m)
		return l.warn.Section(keysOf(fields(m)))(node)
	}
	return value{func(node *yaml.Node) error { *to = nil; return yamlfile.List(item)(node) }, func() string {
		var items []string
		for _, m := range *to {
			items = append(items, inline(m, fields))
		}
		return brackets(items)
	}}
}

// byUser binds a mapping from users. Those that are read are laid over those that are there.
func byUser[V any](l layout, to *map[string]V, n notation[V]) value {
	read := func(node *yaml.Node) error {
		own := map[string]V{}
		err := l.warn.Pairs(strings.TrimSpace, func(key, value *yaml.Node) error {
			user, err := asName.parse(key.Value)
			if err != nil {
				return yamlfile.At(key, err)
			}
			return yamlfile.Scalar(func(s string) (err error) { own[user], err = n.parse(strings.TrimSpace(s)); return err })(value)
		})(node)
		*to = merged(*to, own)
		return err
	}
	return value{read, func() string {
		var parts []string
		for _, user := range slices.Sorted(maps.Keys(*to)) {
			parts = append(parts, quote(user)+": "+n.format((*to)[user]))
		}
		return braces(parts)
	}}
}

// acl tells "nobody" from "unset", which grant the same, so that a queue that was meant to be closed
// can be warned of.
func (l layout) acl(to **pb.Acl) value {
	names := func(to *[]string) yamlfile.Reader {
		return yamlfile.List(yamlfile.Scalar(func(s string) error { *to = append(*to, commaList(s)...); return nil }))
	}
	read := func(node *yaml.Node) error {
		acl := &pb.Acl{}
		if *to = acl; node.Kind == yaml.MappingNode {
			return l.warn.Section(yamlfile.Keys{"users": names(&acl.Users), "groups": names(&acl.Groups)})(node)
		}
		switch strings.ToLower(strings.TrimSpace(node.Value)) {
		case "everyone", "*":
			acl.Everyone = true
		case "nobody":
		case "unset":
			*to = nil
		default:
			return yamlfile.At(node, errors.New("expected everyone, nobody, or a list such as {users: [ana], groups: [ops]}"))
		}
		return nil
	}
	return value{read, func() string { return formatACL(*to) }}
}

func formatACL(acl *pb.Acl) string {
	var parts []string
	add := func(key string, names []string) {
		var quoted []string
		for _, name := range names {
			quoted = append(quoted, quote(name))
		}
		if len(names) > 0 {
			parts = append(parts, key+": "+brackets(quoted))
		}
	}
	add("users", acl.GetUsers())
	add("groups", acl.GetGroups())
	switch {
	case acl == nil:
		return "unset"
	case acl.GetEveryone():
		return "everyone"
	case len(parts) == 0:
		return "nobody"
	}
	return braces(parts)
}

// otherNames are what other systems call memory and vcores, folded.
var otherNames = map[string]string{
	"cpu": resources.VCores, "cpus": resources.VCores, "core": resources.VCores, "cores": resources.VCores, "vcpu": resources.VCores, "vcpus": resources.VCores,
	"mem": resources.Memory, "ram": resources.Memory, "memorymb": resources.Memory, "memorymib": resources.Memory,
}

// warnOfResource catches a slip that would otherwise name a resource of its own.
func (l layout) warnOfResource(key *yaml.Node) {
	near := cmp.Or(otherNames[spelling.Fold(key.Value)], spelling.Mistyped(key.Value, []string{resources.Memory, resources.VCores}))
	if near != "" && !strings.EqualFold(near, key.Value) {
		l.warn(key.Line, func() string {
			return fmt.Sprintf("%.80q is taken for a named resource: did you mean %s?", key.Value, near)
		})
	}
}
