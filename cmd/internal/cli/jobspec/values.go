package jobspec

import (
	"errors"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rm/yamlfile"
	"github.com/plyard/plyard/rpc/resources"
)

func command(to *[]string) yamlfile.Reader {
	return func(node *yaml.Node) error {
		if node.Kind == yaml.ScalarNode && strings.ContainsAny(node.Value, " \t\n") {
			return yamlfile.At(node, errors.New(`no shell splits a command: write a list such as [echo, hello] or [sh, -c, "echo hello"]`))
		}
		return yamlfile.Texts(to)(node)
	}
}

func environment(to *map[string]string) yamlfile.Reader {
	*to = map[string]string{}
	return yamlfile.Pairs(strings.Clone, func(key, value *yaml.Node) error {
		return yamlfile.Scalar(func(s string) error { (*to)[key.Value] = s; return nil })(value)
	})
}

func amounts(to *map[string]int64) yamlfile.Reader {
	*to = map[string]int64{}
	return yamlfile.Pairs(strings.Clone, func(key, value *yaml.Node) error {
		return yamlfile.Scalar(func(text string) (err error) {
			(*to)[key.Value], err = resources.ParseNamed(key.Value, text)
			return err
		})(value)
	})
}

func duration(to **durationpb.Duration) yamlfile.Reader {
	return func(node *yaml.Node) error {
		var d time.Duration
		err := yamlfile.Duration(&d)(node)
		*to = durationpb.New(d)
		return err
	}
}
