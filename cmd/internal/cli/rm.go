package cli

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/fault"
	"github.com/plyard/plyard/chaos/journal"
	"github.com/plyard/plyard/cmd/internal/collector"
	"github.com/plyard/plyard/rm"
)

func newRMCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm",
		Short: "Serve as a ResourceManager replica",
		Long: `A replica holds the cluster's state and, while it leads, schedules. It runs until
SIGTERM or SIGINT. The first replica's data folder comes from "plyard cluster init".
Any other's first start needs --join and a --token. A replica that has been
removed from its cluster stops, with the exit status 3.`,
		Example: `  plyard rm --data-dir /var/lib/plyard-rm --join rm-1.example.com:7310 --token "$TOKEN"
  plyard rm --config /etc/plyard/rm.yaml`,
	}
	config := rm.Defaults()
	clock, journalPath := cmd.Flags().String(fault.ClockFlag, "", ""), cmd.Flags().String(journal.Flag, "", "")
	cmd.Flag(fault.ClockFlag).Hidden, cmd.Flag(journal.Flag).Hidden = true, true
	return daemon(cmd, rmSettings(&config), func(ctx context.Context, log *slog.Logger) error {
		if *clock != "" {
			config.WallClock = fault.Clock(*clock)
		}
		if *journalPath != "" {
			j, err := journal.Open(*journalPath)
			if err != nil {
				return err
			}
			defer j.Close()
			config.Journal = j
		}
		if err := config.Check(); err != nil {
			return usage(err)
		}
		config.Version, config.Logger = Version(), log
		steering, stopSteering := context.WithCancel(ctx)
		defer stopSteering()
		go collector.Steer(steering)
		err := rm.Run(ctx, config)
		if errors.Is(err, rm.ErrRemoved) {
			return &exitError{statusRemoved, err}
		}
		return err
	})
}

func storeSettings(c *rm.StoreConfig) settings {
	s := newSettings()
	s.text(&c.Place, "file-store", "keep staged files, logs and outputs in this `PLACE`: a shared folder or s3://BUCKET/PREFIX (default: each replica's disk)")
	s.text(&c.Endpoint, "s3-endpoint", "reach the file store at this `URL` (default: $AWS_ENDPOINT_URL)")
	s.text(&c.Region, "s3-region", "the `REGION` of its bucket (default: $AWS_REGION, or else the server is asked)")
	s.text(&c.Credentials, "s3-credentials", "sign with the keys in this `FILE`, in AWS's format (default: AWS's variables, or ~/.aws/credentials)")
	return s
}

func rmSettings(c *rm.Config) settings {
	s := newSettings()
	s.text(&c.DataDir, dataDirFlag, "keep the log, snapshots and staged files in this `FOLDER`, on a local disk")
	s.text((*string)(&c.Name), "name", nameHelp)
	s.host(&c.Bind, "bind", "listen on this `HOST`")
	s.host(&c.Advertise, "advertise", "have others dial this `HOST` (default: --bind or, if that is every interface, the host name)")
	s.port(&c.Port, "grpc-port", "serve clients, masters, nodes and other replicas here")
	s.port(&c.RaftPort, "raft-port", "replicate the log here")
	s.port(&c.GossipPort, "gossip-port", "gossip here, over TCP and UDP")
	s.port(&c.MetricsPort, "metrics-port", "serve metrics and health here, over plain HTTP")
	s.optionalPort(&c.HadoopPort, "hadoop-port", "serve Spark, Flink and other clients of YARN here, unencrypted")
	s.optionalPort(&c.HadoopRESTPort, "hadoop-rest-port", "serve YARN's REST routes here, over plain HTTP")
	s.addresses(&c.Join, "join", "join the cluster through these replicas' gRPC addresses")
	s.token(&c.Token)
	s.toggle(&c.Redirects, "redirects", "as a follower, tell callers who leads")

	s.span(&c.ElectionTimeout, "election-timeout", "call an election when the leader is silent for this long")
	s.span(&c.NodeTimeout, "node-timeout", "take a node for lost when it is silent for this long")
	s.span(&c.MasterTimeout, "master-timeout", "replace a master that is silent for this long")
	s.span(&c.RegisterTimeout, "register-timeout", "replace a master that runs this long and has not registered")
	s.span(&c.GrantTimeout, "grant-timeout", "take back a container that is not started within this time")

	s.span(&c.DaemonCertLifetime, "daemon-cert-lifetime", "make replicas' and nodes' certificates valid for this long; they renew halfway")
	s.span(&c.UserCertLifetime, "user-cert-lifetime", "make people's certificates valid for this long")

	s.Var(number(&c.KeepApps, 0), "keep-apps", "keep this many ended applications")
	s.span(&c.KeepFor, "keep-for", "keep an ended application for this long")
	s.AddFlagSet(storeSettings(&c.Store).FlagSet)
	s.bytes(&c.FileQuotaBytes, "file-quota", "let staged files, logs and outputs take this much room")
	s.bytes(&c.MinFreeDiskBytes, "min-free-disk", "refuse files that would leave less room than this")
	s.Var(number(&c.UserRate, 0), "user-rate", "let each user make this many calls a second; 0 means any number")
	s.bytes(&c.UserStagingBytes, "user-staging-quota", "let each user's staged files take this much; 0 means up to --file-quota")
	s.span(&c.UploadTimeout, "upload-timeout", "drop an upload that takes this long to bring 256KiB")
	s.Var(number(&c.SnapshotEvery, 1), "snapshot-every", "take a snapshot after this many log entries")
	s.Var(number(&c.TrailingEntries, 1), "trailing-entries", "keep this many log entries behind a snapshot, for followers that lag")
	return s
}
