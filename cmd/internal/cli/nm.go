package cli

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/nm"
)

func newNMCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nm",
		Short: "Serve as this machine's NodeManager",
		Long: `A NodeManager runs the containers that the leader grants on its machine. It runs
until SIGTERM or SIGINT; its containers run on, and its next start adopts them.
Its first start needs --join and a --token, with which it gets its credentials.`,
		Example: `  plyard nm --data-dir /var/lib/plyard-nm --join rm-1.example.com:7310 --token "$TOKEN" --resource gpu=2
  plyard nm --config /etc/plyard/nm.yaml`,
	}
	config := nm.Defaults()
	s := nmSettings(&config)
	return daemon(cmd, s, func(ctx context.Context, log *slog.Logger) error {
		if err := s.readYarnSite(log); err != nil {
			return err
		}
		config.Version, config.Logger = Version(), log
		return nm.Run(ctx, config)
	})
}

func nmSettings(c *nm.Config) settings {
	s := newSettings()
	s.text(&c.DataDir, dataDirFlag, "keep containers' folders, logs and the file cache in this `FOLDER`, on a local disk")
	s.text((*string)(&c.Name), "name", nameHelp)
	s.host(&c.Bind, "bind", "listen on this `HOST`")
	s.host(&c.Advertise, "advertise", "have others dial this `HOST` (default: --bind or, if that is every interface, the host name)")
	s.port(&c.Port, "grpc-port", "serve masters and replicas here")
	s.port(&c.GossipPort, "gossip-port", "gossip here, over TCP and UDP")
	s.port(&c.MetricsPort, "metrics-port", "serve metrics and health here, over plain HTTP")
	s.optionalPort(&c.HadoopPort, "hadoop-port", "serve the masters of Spark, Flink and the like here, unencrypted")
	s.addresses(&c.Join, "join", "find the leader through these replicas' gRPC addresses")
	s.token(&c.Token)
	s.addresses(&c.Seeds, "seeds", "find the leader through these gossip addresses, of replicas or nodes")

	s.Var((*sizeFlag)(&c.Capacity.MemoryMiB), "memory", "offer this much memory to containers (default: the machine's)")
	s.Var(number(&c.Capacity.VCores, 1), "vcores", "offer this many vcores to containers (default: the machine's cores)")
	s.Var(&listFlag{kind: "NAME=N", separator: "\n", add: func(pairs string) error { return offer(c, pairs) }},
		"resource", "offer a named resource: gpu=2, the devices gpu=0,1, disk=500GiB or network=10Gbit")
	s.text(&c.Rack, "rack", "stand in this `RACK`")
	s.text(&c.TopologyScript, "topology-script", "at each start, have this `PROGRAM` print the rack of the advertised host")

	s.Var(&listFlag{kind: "LIST", separator: "\n", add: func(text string) error {
		c.Attributes += text + "\n"
		return nil
	}}, "attributes", "report these attributes: jdk=17,ssd=true, or Hadoop's jdk,STRING,17:ssd,STRING,true")
	s.toggle(&c.BuiltinAttributes, "builtin-attributes", "report the attributes os, arch, kernel and cpu-model")
	s.providerScript(&c.AttributeScript, "attribute", "NODE_ATTRIBUTE:name,STRING,value")
	s.text(&c.Label, "label", "report this `LABEL`, in a cluster whose nodes report their own")
	s.providerScript(&c.LabelScript, "label", "NODE_PARTITION:label")
	s.text(new(string), yarnSiteFlag, "take attributes, label and resources that are set nowhere else from this yarn-site.xml `FILE`")

	s.toggle(&c.AllowNoCgroups, "allow-no-cgroups", "where cgroups cannot be used, run containers without limits")
	s.text(&c.CgroupParent, "cgroup-parent", "make cgroups below this delegated `CGROUP` (default: the process's own)")
	s.toggle(&c.HardCPUCap, "hard-cpu-cap", "hold containers to their vcores even on an idle machine")
	s.Var(number(&c.MaxProcesses, 0), "max-processes", "let a container have this many processes and threads; 0 means any number")
	s.text(&c.RunAs, "run-as", "run containers as this `USER`, a name or a number (default: nobody for root, else the caller)")
	s.toggle(&c.RunAsSubmitter, "run-as-submitter", "run each container as the account that has its submitter's name; needs root")
	s.Var(number(&c.MinUID, 1), "min-uid", "with --run-as-submitter, refuse accounts with a lower user id")

	s.bytes(&c.CacheBytes, "cache-size", "keep this much of files that no container uses")
	s.bytes(&c.LogBytes, "log-size", "keep this much of each of a container's two logs")
	s.span(&c.LogPatience, "log-patience", "let an ended container's log wait this long for room in a full file store, and its outputs ten times as long")
	s.bytes(&c.MinFreeDiskBytes, "min-free-disk", "take no new containers with less room than this")
	s.Var(&listFlag{kind: "PROGRAM", separator: "\n", add: func(path string) error {
		c.HealthScripts = append(c.HealthScripts, path)
		return nil
	}}, "health-script", "check the machine with this program; may be repeated")
	s.span(&c.HealthInterval, "health-interval", "run the health scripts this often")
	s.span(&c.HealthTimeout, "health-timeout", "give a health script this long")
	return s
}

var nextResource = regexp.MustCompile(`,([^,=]*=)`)

// offer takes NAME=VALUE pairs. A comma parts both the pairs and the devices in a value.
func offer(c *nm.Config, pairs string) error {
	for pair := range strings.Lines(nextResource.ReplaceAllString(pairs, "\n$1")) {
		name, value, _ := strings.Cut(pair, "=")
		if strings.TrimSpace(value) == "" {
			return errors.New("give a name and an amount, such as gpu=2")
		}
		if err := c.Offer(strings.TrimSpace(name), strings.TrimSpace(value)); err != nil {
			return err
		}
	}
	return nil
}
