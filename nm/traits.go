package nm

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/nm/hadoop"
	"github.com/plyard/plyard/nm/internal/traits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/provider"
)

// providerPatience is how long the first hello waits for a provider that has never answered, so that
// a new node gets no work that its label or attributes would have kept away.
const providerPatience = 5 * time.Second

// A ProviderScript is a program that says what the node is. With no Path there is none.
type ProviderScript struct {
	Path     string
	Args     []string
	Interval time.Duration // Between its runs. 0 runs it until it has succeeded once.
	Timeout  time.Duration // For one run.
}

// CheckTraits returns what is wrong with the attributes and the label that the settings give.
func (c *Config) CheckTraits() error {
	facts, err := traits.Configured{Attributes: c.Attributes, Label: c.Label}.Describe(context.Background())
	return errors.Join(err, facts.Check())
}

// sources returns the providers that answer at once, and the scripts.
func (c *Config) sources() (instant, scripts []traits.Source) {
	if c.BuiltinAttributes {
		instant = append(instant, traits.Source{Key: "machine", Name: "the built-in provider", Provider: traits.Machine{}})
	}
	instant = append(instant,
		traits.Source{Key: "attributes", Name: "the configured attributes", Provider: traits.Configured{Attributes: c.Attributes}},
		traits.Source{Key: "label", Name: "the configured label", Provider: traits.Configured{Label: c.Label}},
	)
	if c.HadoopPort != 0 {
		instant = append(instant, traits.Source{Key: "hadoop", Name: "the Hadoop port", Provider: traits.Configured{Attributes: hadoop.NodeAttribute + "=true"}})
	}
	env := append(machineEnvironment(), plyardv1.EnvNode+"="+string(c.Name))
	add := func(of string, s ProviderScript, read func(string) (provider.Facts, error)) {
		if s.Path != "" {
			scripts = append(scripts, traits.Source{
				Key: of + "-script", Name: "the " + of + " script " + s.Path, Interval: s.Interval,
				Provider: traits.Script{Path: s.Path, Args: s.Args, Env: env, Timeout: s.Timeout, Read: read},
			})
		}
	}
	add("attribute", c.AttributeScript, provider.ReadAttributes)
	add("label", c.LabelScript, provider.ReadLabel)
	return instant, scripts
}

// askProviders asks those that answer at once, and returns the work of asking the scripts.
//
// It refuses wrong settings only where there are no good ones to keep. On any other node
// a slip in them must not cost the containers that run there.
func (a *agent) askProviders() (followScripts func(), err error) {
	saved, err := a.dir.Answers()
	a.warn(err, "cannot read the providers' last answers, so the node starts without them")
	if wrong := a.config.CheckTraits(); wrong != nil && saved == nil && err == nil {
		return nil, wrong
	}
	instant, scripts := a.config.sources()
	keeper := traits.New(slices.Concat(instant, scripts), saved, a.dir, a.log, a.hearProviders)
	for _, source := range instant {
		keeper.Ask(a.ctx, source)
	}
	return func() { keeper.Follow(a.ctx, scripts) }, nil
}

// hearProviders keeps the same pointer until the traits change.
func (a *agent) hearProviders(now *plyardv1.Traits, whole bool) {
	a.step(func() {
		if a.traitsWhole = whole; !proto.Equal(now, a.traits) {
			a.traits = now
		}
	})
}
