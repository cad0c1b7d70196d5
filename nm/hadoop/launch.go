package hadoop

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// sharedView makes viewfs://shared/PATH, in a client's settings, another name for file:///PATH.
const sharedView = "shared"

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Command checks a launch, and wraps it for the node that will carry it out. Equal launches give
// equal commands, so a repeat is known for one.
func Command(context *hd.LaunchContext, replicas []*hd.Endpoint) (*pb.Command, error) {
	if err := checkLaunch(context); err != nil {
		return nil, err
	}
	// Spark and Flink pass on every token that their client holds. A container acts for its attempt, never as a person.
	tokens, err := ReplaceTokens(context.GetTokens(), UserTokenKind)
	if err != nil {
		return nil, err
	}
	launch := &hd.Launch{Context: proto.CloneOf(context), Replicas: replicas}
	launch.Context.Tokens = tokens
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(launch)
	return &pb.Command{HadoopLaunch: data}, err
}

func checkLaunch(context *hd.LaunchContext) error {
	if strings.TrimSpace(strings.Join(context.GetCommand(), "")) == "" {
		return errors.New("there is no command to run")
	}
	if services := slices.Sorted(maps.Keys(context.GetServiceData())); len(services) > 0 {
		return ipc.NoService.Errorf("Plyard's nodes have no auxiliary service %.80s. Hadoop's MapReduce, Tez and Hive cannot run without it; "+
			"for Spark, set spark.shuffle.service.enabled=false", services[0])
	}
	for _, name := range slices.Sorted(maps.Keys(context.GetEnv())) {
		if !variableName.MatchString(name) {
			return fmt.Errorf("%.80q cannot name an environment variable", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(context.GetResources())) {
		if err := cmp.Or(validate.FileName(path.Clean(name)), checkResource(context.GetResources()[name])); err != nil {
			return fmt.Errorf("the local resource %.80q: %w", name, err)
		}
	}
	return nil
}

func checkResource(r *hd.LocalResource) error {
	url := r.GetUrl()
	isFile := url.GetScheme() == "file" || url.GetScheme() == "viewfs" && url.GetHost() == sharedView
	switch {
	case !isFile && url.GetScheme() != "hdfs":
		return fmt.Errorf("Plyard's nodes read file:// and hdfs://, not %.20s://: stage on one of those, "+ //nolint:staticcheck // A name.
			"with spark.yarn.stagingDir for Spark and yarn.staging-directory for Flink", url.GetScheme())
	case !path.IsAbs(url.GetPath()):
		return fmt.Errorf("its path %.200q is not absolute", url.GetPath())
	case r.GetKind() == hd.LocalResourceKind_LOCAL_RESOURCE_KIND_PATTERN:
		return errors.New("the type PATTERN is not supported by Plyard: use ARCHIVE")
	}
	return nil
}
