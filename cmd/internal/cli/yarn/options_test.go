package yarn

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/cmd/internal/cli/jobspec"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A dryRun is how far a command line gets without a cluster.
type dryRun struct {
	connected bool
	config    string
	job       *jobspec.Job
	notes     string
	err       error
}

func dry(args ...string) (d dryRun) {
	d.err = Run(context.Background(), Host{
		Stdout: io.Discard,
		Notify: func(message string) { d.notes += message + "\n" },
		Connect: func(config string, _ func(*client.Client) error) error {
			d.connected, d.config = true, config
			return nil
		},
		Launch: func(config string, job *jobspec.Job, _ func(ids.App)) error {
			d.job, d.config = job, config
			return nil
		},
	}, args)
	return d
}

func TestOptionsAreTakenAsPeopleTypeThem(t *testing.T) {
	for _, line := range []string{
		"--config f application -list -appStates RUNNING,accepted -appTypes SPARK",
		"APP --LIST --appstates=ALL --config f",
		"logs -applicationId a -size -100 -am -1,2 --config=f",
		"application -appId a -updatePriority -5 --config f",
		"cluster --list-node-labels --config f",
		"rmadmin -transitionToActive --forcemanual rm1 --config f",
	} {
		if d := dry(strings.Fields(line)...); d.err != nil || !d.connected || d.config != "f" {
			t.Errorf("%s gave %+v", line, d)
		}
	}
}

func TestAWrongOrLackedOptionIsNamedWithTheNearestThing(t *testing.T) {
	for line, says := range map[string]string{
		"applicatoin -list":                                               `did you mean "application"?`,
		"application -lsit":                                               "did you mean -list?",
		"application":                                                     "needs one of -list, -status",
		"application -list -kill a":                                       "-list and -kill cannot be given together",
		"application -status":                                             "-status needs a value: -status ID",
		"application -status a -appStates ALL":                            "-appStates goes with -list",
		"application -list -o json":                                       `such as "plyard app", print JSON with -o json`,
		"application -appId a -updateLifetime 5":                          `-updateLifetime is not supported: a time limit is set at submission`,
		"application -Dyarn.resourcemanager.address=a -list":              "-D is not supported: the cluster is the one that --config",
		"nodeattributes -add a:b=c d:e=f":                                 `"d:e=f" belongs to no option: put quotes`,
		"nodeattributes -add a:b=c -add d:e=f":                            "-add is given twice",
		"rmadmin -refreshNodes -g 10":                                     `see "plyard node drain"`,
		"schedulerconf -add x":                                            `"plyard queue apply"`,
		"jar examples.jar pi 1 1":                                         "only the distributed shell is built in",
		"distributedshell -jar x":                                         "give one of -shell_command and -shell_script",
		"distributedshell -shell_command x -num_containers 0":             "-num_containers takes a whole number from 1",
		"distributedshell -shell_command x -container_type OPPORTUNISTIC": "every container is GUARANTEED",
		"distributedshell -shell_command x -placement_spec zk(3),NOTIN,NOWHERE,zk": "^",
		"distributedshell -shell_command x -container_resources vcores":            `-container_resources: "vcores" is not of the form`,
	} {
		if d := dry(strings.Fields(line)...); !errors.As(d.err, new(UsageError)) || !strings.Contains(d.err.Error(), says) || d.connected || d.job != nil {
			t.Errorf("%s gave %+v", line, d)
		}
	}
}

func TestAWrongConstraintKeepsItsPlaceForTheCaret(t *testing.T) {
	d := dry("distributedshell", "-shell_command", "x", "-placement_spec", "zk(3),NOTIN,HOST,zk")
	if wrong, ok := errors.AsType[*constraint.SyntaxError](d.err); !ok || wrong.Offset != len("zk(3),NOTIN,") {
		t.Errorf("got %v", d.err)
	}
}

func TestTheDistributedShellIsAShellJob(t *testing.T) {
	options := strings.Fields(`-jar no-such.jar -shell_script run.sh -shell_args -o --config a,b -shell_env A=b=c -shell_env B -num_containers 3
		-container_memory 10 -container_resources vcores=2,yarn.io/gpu=1 -master_memory 10 -queue etl -node_label_expression gpu -debug
		-placement_spec python2=true -application_tags Nightly,etl -priority 2 -container_retry_policy 1 -container_max_retries 4`)
	want := &jobspec.Job{
		Files: []jobspec.File{{Path: "run.sh", Name: scriptName}},
		Submission: &pb.Submission{
			Name: "DistributedShell", Type: "YARN", Tags: []string{"etl", "nightly"}, Queue: "etl", Priority: 2, NodeLabel: new("gpu"),
			MasterResources: &pb.Resources{MemoryMib: leastMasterMiB}, Timeout: durationpb.New(10 * time.Minute),
			Master: &pb.Submission_Shell{Shell: &pb.ShellJob{
				Argv: []string{"bash", "-c", hadoopVariables + "bash ExecScript.sh -o --config a,b"}, Env: map[string]string{"A": "b=c", "B": ""},
				Tasks: 3, Retries: 4, Placement: "python2=true", Resources: &pb.Resources{MemoryMib: 10, Vcores: 2, Named: map[string]int64{"gpu": 1}},
			}},
		},
	}
	for _, start := range []string{shellClass, "jar any.jar " + shellClass, "jar /opt/hadoop-yarn-applications-distributedshell-3.4.2.jar"} {
		d := dry(append(strings.Fields(start), options...)...)
		if diff := cmp.Diff(want, d.job, protocmp.Transform()); d.err != nil || diff != "" || !strings.Contains(d.notes, "-debug has no effect") {
			t.Errorf("%s gave %+v\n%s", start, d, diff)
		}
	}
}

// A command line is carried out or refused as wrong usage, and never both.
func FuzzCommandLine(f *testing.F) {
	f.Add("application -list -appStates ALL")
	f.Add("--config=x logs -am -1 -size=")
	f.Add("distributedshell -shell_command x -shell_args -y -container_resources [memory-mb=1Gi] -timeout 9223372036854")
	f.Fuzz(func(t *testing.T, line string) {
		if d := dry(strings.Split(line, " ")...); d.err != nil && (!errors.As(d.err, new(UsageError)) || d.connected || d.job != nil) {
			t.Errorf("got %+v", d)
		}
	})
}
