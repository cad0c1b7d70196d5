// This provider reports the version of each language that is installed, as in python3=3.11.
//
//	go build -o /usr/local/bin/versions ./docs/examples/provider
//	plyard nm --attribute-script /usr/local/bin/versions --attribute-script-args java,python3 ...
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"

	"github.com/plyard/plyard/rpc/provider"
)

func main() { provider.Main(versions(os.Args[1:])) }

// versions are the programs to ask.
type versions []string

var majorAndMinor = regexp.MustCompile(`\d+\.\d+`)

func (programs versions) Describe(ctx context.Context) (provider.Facts, error) {
	facts := provider.Facts{Attributes: map[string]string{}}
	for _, program := range programs {
		out, err := exec.CommandContext(ctx, program, "--version").CombinedOutput()
		switch {
		case errors.Is(err, exec.ErrNotFound): // The node lacks it, and so the attribute.
		case err != nil:
			return provider.Facts{}, fmt.Errorf("ask %s for its version: %w", program, err)
		default:
			facts.Attributes[program] = string(majorAndMinor.Find(out))
		}
	}
	return facts, nil
}
