package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rm/queuefile"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/storage"
)

func newDevUpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a cluster, or what is not running of one",
		Long: `Starts the processes rm-1… and node-1… on free loopback ports, which they keep, and
returns when all are ready. Containers run as the calling user. The folder gets
an admin's client.yaml, the same admin as admin/*.pem, and logs/NAME.log.

A cluster that exists keeps its data, its file store, and its numbers of replicas,
nodes and racks. Queue files are applied at once. The other flags, where given, hold
for each process from its next start on. So do the attributes, label and resources
that --yarn-site gives to every node.`,
		Example: `  plyard dev up
  plyard dev up --dir /tmp/big --replicas 5 --nodes 8 --racks 2 --node-memory 2GiB
  plyard dev up --set node-1:attributes=jdk8=true,python3=true`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out := addFormatFlag(cmd)
	options := addDevUpFlags(cmd.Flags())
	files := addQueueFileFlags(cmd)
	cmd.Flags().StringVar(&files.queues, "queues", "", "apply this queue `FILE` once the cluster is up")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o, err := options()
		if err != nil {
			return usage(err)
		}
		if o.Dir, err = devDir(cmd); err != nil {
			return err
		}
		if o.Binary, err = os.Executable(); err != nil {
			return err
		}
		var queues queuefile.Result
		if files.given() {
			if queues, err = files.readWith(cmd, queuefile.ReadForAll); err != nil {
				return err
			}
		}
		if files.site != "" {
			if err := addSiteSettings(o.Extra[local.Nodes].Settings, queues.Node); err != nil {
				return err
			}
		}
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		o.OnDelay = func(lacking error) { notify(cmd, "still waiting: "+lacking.Error()) }
		cluster, err := local.Up(ctx, o)
		if err != nil {
			return err
		}
		if files.given() {
			if err := applyTo(ctx, cluster, queues.Config); err != nil {
				return fmt.Errorf("the cluster is up, and its queues are as they were: %w", err)
			}
		}
		if limitsUnenforced(ctx, cluster) {
			notify(cmd, "warning: cgroups cannot be used, so containers' limits are not enforced; "+cluster.LogPath("node-1")+" says why")
		}
		if found, _ := client.FindConfig(""); !sameFile(found, cluster.ConfigPath()) {
			notify(cmd, "to use this cluster, set PLYARD_CONFIG or --config to "+cluster.ConfigPath())
		}
		return printDev(cmd, out, cluster)
	}
	return cmd
}

// addDevUpFlags returns a function that reads the flags. It passes on only those that were given,
// so that a cluster which exists keeps the rest.
func addDevUpFlags(flags *pflag.FlagSet) func() (local.Options, error) {
	replicas, nodes, racks, vcores := local.DefaultReplicas, local.DefaultNodes, local.DefaultRacks, local.DefaultNodeVCores
	memory, replica := sizeFlag(local.DefaultNodeMemoryMiB), rm.Defaults()
	flags.Var(number(&replicas, 1), "replicas", "run this many ResourceManager replicas: 1, 3 or 5")
	flags.Var(number(&nodes, 1), "nodes", "run this many NodeManagers")
	flags.Var(number(&racks, 1), "racks", "deal the nodes out over this many racks")
	flags.Var(&memory, "node-memory", "have each node offer this much memory")
	flags.Var(number(&vcores, 1), "node-vcores", "have each node offer this many vcores")
	flags.Var((*spanFlag)(&replica.NodeTimeout), "node-timeout", "take a node for lost when it is silent for this long")
	own := map[string]local.Extra{}
	flags.Func("set", "give one node a setting of \"plyard nm\", as `NODE:NAME=VALUE`; may be repeated", func(text string) error {
		return addOwnSetting(own, text)
	})
	flags.AddFlagSet(storeSettings(&replica.Store).FlagSet)

	return func() (local.Options, error) {
		// The replicas run in another folder.
		for _, path := range []*string{&replica.Store.Place, &replica.Store.Credentials} {
			if abs, err := storage.Abs(*path); err == nil {
				*path = abs
			}
		}
		forReplicas, forNodes := map[string]string{}, map[string]string{}
		o := local.Options{Extra: map[string]local.Extra{local.Replicas: {Settings: forReplicas}, local.Nodes: {Settings: forNodes}}}
		maps.Copy(o.Extra, own)
		flags.Visit(func(f *pflag.Flag) {
			switch f.Name {
			case "replicas":
				o.Replicas = replicas
			case "nodes":
				o.Nodes = nodes
			case "racks":
				o.Racks = racks
			case "node-memory":
				forNodes["memory"] = f.Value.String()
			case "node-vcores":
				forNodes["vcores"] = f.Value.String()
			case "node-timeout", "file-store", "s3-endpoint", "s3-region", "s3-credentials":
				forReplicas[f.Name] = f.Value.String()
			}
		})
		replica.DataDir = "." // Each replica gets its own. The rest is what is checked.
		return o, cmp.Or(o.Check(), replica.Check())
	}
}

func applyTo(ctx context.Context, cluster *local.Cluster, config *plyardv1.QueueConfig) error {
	admin, err := cluster.Client()
	if err != nil {
		return err
	}
	defer admin.Close()
	_, err = admin.ApplyQueues(ctx, config)
	return err
}

// limitsUnenforced is false if the cluster cannot be asked: it is up all the same.
func limitsUnenforced(ctx context.Context, cluster *local.Cluster) bool {
	admin, err := cluster.Client()
	if err != nil {
		return false
	}
	defer admin.Close()
	nodes, _ := admin.Nodes(ctx)
	return slices.ContainsFunc(nodes, func(n *plyardv1.Node) bool { return n.GetInfo().GetEnforcement() == "none" })
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
