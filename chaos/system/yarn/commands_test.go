//go:build system

package yarn_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
)

func TestHadoopsCommands(t *testing.T) {
	t.Parallel()
	// Without that port a node's id is its gRPC address. The tests against Java have the other kind.
	s := shellOn(t, rig.Start(t, rig.With(local.Options{Nodes: 2}, local.Nodes, "hadoop-port", "")))
	// In this order: each leaves the cluster as the next can use it.
	t.Run("queues", func(t *testing.T) { queues(s.in(t)) })
	t.Run("a running application", func(t *testing.T) { runningApplication(s.in(t)) })
	t.Run("the distributed shell and its logs", func(t *testing.T) { shellAndLogs(s.in(t)) })
	t.Run("attributes", func(t *testing.T) { attributes(s.in(t)) })
	t.Run("labels", func(t *testing.T) { labels(s.in(t)) })
	t.Run("replicas", func(t *testing.T) { replicas(s.in(t)) })
	t.Run("nodes", func(t *testing.T) { nodes(s.in(t)) })
}

func queues(s shell) {
	const root = "yarn.scheduler.capacity.root."
	write(s.t, filepath.Join(s.dir, "yarn-site.xml"), configuration("yarn.cluster.max-application-priority", "5", "yarn.scheduler.minimum-allocation-mb", "128"))
	write(s.t, filepath.Join(s.dir, "capacity-scheduler.xml"), configuration(
		root+"queues", "default,prod", root+"default.capacity", "40", root+"prod.capacity", "60", root+"prod.maximum-capacity", "80"))
	s.fails("yarn rmadmin -refreshQueues", "set HADOOP_CONF_DIR")
	s.prints("HADOOP_CONF_DIR=. yarn rmadmin -refreshQueues")
	s.prints("yarn queue -status prod", "Queue Information : \n", "Queue Path : root.prod\n→State : RUNNING\n→Capacity : 60.00%\n→Current Capacity : .00%\n→Maximum Capacity : 80.00%\n")
	s.prints("yarn queue -list all", " 2 queues were found ", "|    prod    |  root.prod   | RUNNING |  60.00%  |")
	s.fails("yarn queue -status nope", "Cannot get queue from RM by queueName = nope, please check.\n")
}

func runningApplication(s shell) {
	job := s.Job(2, "--name", "night", "--memory", "128", "--retries", "1")
	starts, app, master := job.AwaitStarts(2), job.ID(), job.Master()
	attempt, task := master.GetId(), starts[0].Container

	s.prints("yarn application -list",
		"Total number of applications (application-types: [], states: [SUBMITTED, ACCEPTED, RUNNING] and tags: []):1\n",
		fmt.Sprintf("\n%30s→%20s→%20s→", app, "night", "shell"), "→root.default→           RUNNING→         UNDEFINED→")
	s.prints("yarn app -list -appTypes spark", "(application-types: [SPARK], ", "):0\n")
	s.fails("yarn app -list -appStates busy", "The application state busy is invalid.\n")
	s.prints(fmt.Sprint("yarn application -status ", app), "→State : RUNNING\n→Final-State : UNDEFINED\n", "→AM Host : 127.0.0.")
	s.prints("yarn application -updatePriority 3 -appId "+string(app), "with priority '3'\n")
	s.prints("yarn application -updatePriority 9 -appId "+string(app), "to cluster max priority")
	s.prints("yarn application -changeQueue prod -appId "+string(app), "Successfully completed move.\n")
	s.prints(fmt.Sprint("yarn application -status ", app), "→Queue : root.prod\n→Application Priority : 5\n")
	s.prints(fmt.Sprint("yarn application -queue default -movetoqueue ", app), "to queue default\n")

	s.prints("yarn container -list "+attempt, "Total number of containers :3\n", string(task))
	s.prints(fmt.Sprint("yarn container -status ", task), "→Finish-Time : 0\n→State : RUNNING\n", "→Host : "+s.node(starts[0].Node).Address+"\n")
	rig.Eventually(s.t, "a running task's log can be read", func() bool {
		return strings.Contains(s.prints(fmt.Sprint("yarn logs -log_files stdout -containerId ", task), "LogAggregationType: LOCAL\n"), "begins\nEnd of LogType:stdout.This log")
	})
	s.prints(fmt.Sprint("yarn container -signal ", task, " FORCEFUL_SHUTDOWN"), "Signalling container ")
	job.AwaitStarts(3)
	s.prints(fmt.Sprint("yarn container -status ", task), "→State : COMPLETE\n", "→Host : "+s.node(starts[0].Node).Address+"\n")

	s.prints("yarn applicationattempt -fail "+attempt, "Failing attempt "+attempt)
	rig.Eventually(s.t, "the next attempt runs", func() bool { return job.Master().GetId() != attempt })
	s.prints(fmt.Sprint("yarn applicationattempt -list ", app), "Total number of application attempts :2\n", attempt+"→              FAILED→")
	s.prints("yarn applicationattempt -status "+attempt, "→AMContainer : "+master.GetContainerId()+"\n")
	s.prints("yarn container -list "+job.Master().GetId(), "Total number of containers :3\n")

	s.fails("yarn application -kill application_1_0001", "Application with id 'application_1_0001' doesn't exist in RM.\n")
	s.prints(fmt.Sprint("yarn application -kill application_1_0001 ", app), fmt.Sprintln("Killing application", app))
	job.Exits(1, "killed")
	s.prints(fmt.Sprint("yarn application -kill ", app), "has already finished \n")
	s.prints("yarn application -list -appStates KILLED,FAILED", "states: [FAILED, KILLED] and tags: []):1\n")
}

func shellAndLogs(s shell) {
	write(s.t, filepath.Join(s.dir, "job.sh"), `echo "$YARN_SHELL_ID $GREETING $2"; test "$1" = ok`)
	const client = "yarn jar hadoop-yarn-applications-distributedshell-3.4.2.jar -jar x -shell_script job.sh -shell_env GREETING=hello -container_memory 64 "
	s.run(client+"-shell_args bad").Exits(1, "failed")
	run := s.run(client+`-shell_args ok "'a b'" -num_containers 2 -application_tags Nightly`).Exits(0, "Application completed successfully")
	app := ids.App(regexp.MustCompile(`application_\w+`).FindString(run.Stderr()))
	s.prints("yarn application -list -appStates FINISHED -appTags nightly -appTypes yarn", "):1\n", string(app)+"→    DistributedShell→                YARN→")
	rig.Eventually(s.t, "its logs are stored", func() bool {
		return strings.Contains(s.prints(fmt.Sprint("yarn application -status ", app)), "Log Aggregation Status : SUCCEEDED")
	})

	logs := fmt.Sprint("yarn logs -applicationId ", app)
	s.prints(logs, "LogAggregationType: AGGREGATED\n====", "LogLength:12\nLogContents:\n1 hello a b\n\nEnd of LogType:stdout\n****", "\n2 hello a b\n", "the job succeeded")
	s.prints(logs+" -log_files stdout -size -4", "LogLength:12\nLogContents:\na b\n\nEnd")
	s.prints(logs+" -log_files_pattern out -size 3", "LogContents:\n1 h\nEnd")
	same(s.t, "the logs of the master", strings.Count(s.prints(logs+" -am -1", "the job succeeded"), "Container: "), 2)
	same(s.t, "the containers", strings.Count(s.prints(logs+" -show_application_log_info", "Application State: Completed.\n"), "Container: "), 3)
	s.prints(logs+" -show_container_log_info", "stdout→                            12→")
	s.fails(logs+" -size_limit_mb 0", "past the limit")
	s.fails(logs+" -log_files syslog", "a container has stdout and stderr")
	s.prints(logs + " -out saved")
	folder := strings.Fields(s.prints(logs + " -am 1 -list_nodes"))[0]
	saved := rig.Must(os.ReadFile(filepath.Join(s.dir, "saved", folder, string(app.Attempt(1).Container(1)))))
	s.holds("the saved log", string(saved), []string{"the job succeeded"})
}

func attributes(s shell) {
	s.fails(`yarn nodeattributes -add "node-1:a=1 node-9:a=1" -failOnUnknownNodes`, `"node-9"`)
	s.run(`yarn nodeattributes -add "node-1:a=1 node-2:a!=1"`).Exits(2, `"a!" cannot name an attribute`)
	same(s.t, "the nodes after changes that were refused", s.nodes("--where", "a=1"), "")

	s.run(`yarn nodeattributes -add "`+s.node("node-1").Address+`:a=1,b 127.0.0.3:a=2 later:a=3"`).Exits(0, "when it joins: later")
	s.prints("plyard node attr set node-2 a=4 c=5", "changed the attributes of node-2")
	same(s.t, "the listing", s.prints("yarn nodeattributes -attributestonodes -attributes a"),
		fmt.Sprintf("%40s\t%15s\nrm.yarn.io/a :\n%40s\t%15s\n%40s\t%15s\n%40s\t%15s\n\n", "Hostname", "Attribute-value", "node-1", "1", "node-2", "4", "later", "3"))
	s.prints("yarn nodeattributes -nodestoattributes -nodes 127.0.0.3", "\nnode-2:\n", "rm.yarn.io/c→    STRING→                   5\n")
	s.prints("yarn nodeattributes -list", "rm.yarn.io/b→         STRING\n")
	s.prints("yarn cluster --list-node-attributes", "nm.yarn.io/os(STRING)\n")
	s.prints("yarn node -status node-1", "→Node Attributes : nm.yarn.io/arch(STRING)=", "\n→                  rm.yarn.io/a(STRING)=1\n")
	same(s.t, "the nodes that meet a constraint", s.nodes("--where", "AND(os=linux:a=3,4:NOTIN,NODE,all/zk)"), "node-2")
	s.fails("plyard node list --where NOTIN,NODE,zk", "write all/zk")

	s.prints(`yarn nodeattributes -replace "node-1: later:"`)
	s.prints("plyard node attr remove node-2 a c")
	same(s.t, "what admins have set", strings.Count(s.prints("plyard node attr list"), "rm.yarn.io"), 0)

	s.prints("plyard user add ana --groups dev,ops --out ana.yaml")
	s.fails("yarn --config ana.yaml nodeattributes -add node-1:a=1", "admin")
	s.prints("yarn --config ana.yaml rmadmin -getGroups", "ana : dev ops\n")
	s.prints("yarn rmadmin -getGroups ana nobody", "ana : dev ops\nnobody :\n")
}

func labels(s shell) {
	s.prints(`yarn rmadmin -addToClusterNodeLabels "gpu,big(exclusive=false)"`)
	s.prints("yarn cluster --list-node-labels", "Node Labels: <big:exclusivity=false>,<gpu:exclusivity=true>\n")
	s.fails(`yarn rmadmin -replaceLabelsOnNode "node-1=gpu node-2=gup"`, `no node label "gup"`)
	same(s.t, "the nodes without a label", s.nodes("--label", ""), "node-1 node-2")
	s.prints(`yarn rmadmin -replaceLabelsOnNode "127.0.0.2:45454=gpu"`)
	s.prints("plyard node label set node-2,later big", "later has not joined")
	s.prints("plyard node label list", "big    yes     node-2  later\ngpu    no      node-1  -\n")
	s.prints("yarn node -list -showDetails", "→Node-Labels : gpu\n", "→Configured Resources : <memory:8192, vCores:8>\n")
	s.prints("plyard node label clear node-1")
	s.prints("yarn rmadmin -removeFromClusterNodeLabels big,gpu")
	same(s.t, "the nodes without a label", s.nodes("--label", ""), "node-1 node-2")
}

func replicas(s shell) {
	// An election may come between any two commands on a busy machine.
	rig.Eventually(s.t, "rm2 is active", func() bool {
		s.run("yarn rmadmin -transitionToActive --forcemanual rm2").Status()
		return s.prints("yarn rmadmin -getServiceState rm-2") == "active\n"
	})
	rig.Eventually(s.t, "rm2 stands by", func() bool {
		s.run("yarn rmadmin -transitionToStandby rm2").Status()
		return s.prints("yarn rmadmin -getServiceState rm2") == "standby\n"
	})
	rig.Eventually(s.t, "rm2 is healthy", func() bool { return s.run("yarn rmadmin -checkHealth rm2").Status() == 0 })
	rig.OK(s.t, s.Kill("rm-2"))
	s.fails("yarn rmadmin -checkHealth rm2", "the health check of rm-2 failed")
	s.prints("yarn rmadmin -getAllServiceState", " standby   \n", " Failed to connect: ")
	s.Revive()
}

func nodes(s shell) {
	address := s.node("node-2").Address
	s.prints("plyard node drain node-2 --wait")
	s.prints("yarn node -list", "Total Nodes:1\n         Node-Id→     Node-State→Node-Http-Address→Number-of-Running-Containers\n")
	s.prints("yarn node -list -states decommissioned", "Total Nodes:1\n", address+"→ DECOMMISSIONED→")
	s.prints("yarn node -list -all", "Total Nodes:2\n")
	s.prints("yarn node -status "+address, "Node Report : \n→Node-Id : "+address+"\n→Rack : /rack-1\n", "→Memory-Capacity : 8192MB\n")
	s.fails("yarn node -status nope:1", "Could not find the node report for node id : nope:1\n")
}
