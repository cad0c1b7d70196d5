package am

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

// Config says how a master reaches its cluster. An unmanaged master fills it in itself.
type Config struct {
	// Replicas are the addresses of some of the ResourceManager's replicas.
	Replicas []string
	// NodeManager, if set, is the address of a node to ask when none of the replicas answers.
	NodeManager string
	// CACert is the cluster's certificate, as PEM.
	CACert []byte
	// Token names the attempt.
	Token string

	// Address, if set, is where tasks reach this master. They get it from [FindMaster].
	Address string
	// TrackingURL, if set, is shown to the application's user.
	TrackingURL string
	// Constraints holds a placement constraint for every ask that has a tag, by tag.
	Constraints map[string]string

	// Log, if set, gets a line for each trouble that the master works around.
	Log *log.Logger
	// DialOptions apply to the connections to replicas and nodes.
	DialOptions []grpc.DialOption
}

// FromEnv returns the configuration that a NodeManager gives a master.
func FromEnv() (Config, error) {
	if err := requireEnv("master", plyardv1.EnvMasterToken, plyardv1.EnvCACert); err != nil {
		return Config{}, err
	}
	return Config{
		Replicas:    strings.Fields(strings.ReplaceAll(os.Getenv(plyardv1.EnvRMAddresses), ",", " ")),
		NodeManager: os.Getenv(plyardv1.EnvNMAddress),
		CACert:      []byte(os.Getenv(plyardv1.EnvCACert)),
		Token:       os.Getenv(plyardv1.EnvMasterToken),
	}, nil
}

func requireEnv(role string, names ...string) error {
	for _, name := range names {
		if os.Getenv(name) == "" {
			return fmt.Errorf("%s is not set: this program runs as an application's %s, in a container that Plyard starts", name, role)
		}
	}
	return nil
}

// FindMaster returns, to a task, the [Config.Address] of its application's master. It waits while
// no master has registered one. Call it again when that address stops answering: the master's
// successor has another.
func FindMaster(ctx context.Context, options ...grpc.DialOption) (string, error) {
	if err := requireEnv("task", plyardv1.EnvTaskToken, plyardv1.EnvCACert, plyardv1.EnvNMAddress); err != nil {
		return "", err
	}
	config := Config{CACert: []byte(os.Getenv(plyardv1.EnvCACert)), Token: os.Getenv(plyardv1.EnvTaskToken), DialOptions: options}
	nodes := newDialer(config)
	defer nodes.close()
	for tries := 1; ; tries++ {
		var found *plyardv1.FindMasterResponse
		err := nodes.call(ctx, endpoint{address: os.Getenv(plyardv1.EnvNMAddress)}, func(ctx context.Context, node plyardv1.ContainerServiceClient) (err error) {
			found, err = node.FindMaster(ctx, &plyardv1.FindMasterRequest{})
			return err
		})
		if found.GetAddress() != "" {
			return found.GetAddress(), nil
		}
		if err == nil || unreachable(err) || status.Code(err) == codes.NotFound {
			err = wait.Sleep(ctx, pause(tries))
		}
		if err != nil {
			return "", fmt.Errorf("cannot find the application's master: %w", err)
		}
	}
}
