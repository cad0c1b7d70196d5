package yarn

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func logsCommand() command {
	return command{
		names: []string{"logs"}, summary: "Print containers' logs", native: "plyard logs", run: (*call).printLogs,
		options: slices.Concat([]option{
			{name: "applicationId", arity: one, value: "ID", help: "those of an application"},
			{name: "applicationAttemptId", arity: one, value: "ID", help: "those of an attempt"},
			{name: "containerId", arity: one, value: "ID", help: "those of a container"},
			{name: "nodeAddress", arity: one, value: "NODE", help: "only those on a node"},
			{name: "am", arity: list, value: "NUMBERS", help: "only those of these attempts' masters; -1 is the latest, and ALL is all"},
			{name: "log_files", arity: list, value: "NAMES", help: "only these of stdout and stderr, or ALL"},
			{name: "logFiles", arity: list, value: "NAMES"},
			{name: "log_files_pattern", arity: list, value: "PATTERNS", help: "only those whose names match"},
			{name: "size", arity: one, value: "BYTES", help: "only the beginning of each or, if negative, the end"},
			{name: "size_limit_mb", arity: one, value: "MB", help: "fail if the stored logs are larger; 10240 by default, and -1 for no limit"},
			{name: "out", arity: one, value: "FOLDER", help: "write them to FOLDER/NODE/CONTAINER"},
			{name: "show_application_log_info", help: "list the containers instead", run: (*call).listLoggedContainers},
			{name: "show_container_log_info", help: "list the logs and their sizes instead", run: (*call).listLogs},
			{name: "list_nodes", help: "list the nodes instead", run: (*call).listLoggedNodes},
			{name: "appOwner", arity: one, value: "USER"}, // The cluster knows.
		},
			needless("the client finds the leader by itself", one, "client_max_retries", "client_retry_interval_ms"),
		),
	}
}

// loggedContainers returns those that the options choose, which is at least one.
func (c *call) loggedContainers() (*pb.Application, []*pb.Container, error) {
	var (
		app       ids.App
		attempt   ids.Attempt
		container ids.Container
		faults    [3]error
	)
	if c.has("containerId") {
		container, faults[0] = parsed(c, "containerId", ids.ParseContainer)
	}
	if c.has("applicationAttemptId") {
		attempt, faults[1] = parsed(c, "applicationAttemptId", ids.ParseAttempt)
	}
	if app = cmp.Or(attempt.App(), container.App()); app == "" || c.has("applicationId") {
		app, faults[2] = parsed(c, "applicationId", ids.ParseApp)
	}
	if err := cmp.Or(faults[:]...); err != nil {
		return nil, nil, err
	}
	report, err := c.cluster.App(c.ctx, app)
	if err != nil {
		return nil, nil, err
	}
	masters, err := c.chosenMasters(report)
	if err != nil {
		return nil, nil, err
	}
	containers, err := c.containers(app, true)
	if err != nil {
		return nil, nil, err
	}
	containers = slices.DeleteFunc(containers, func(k *pb.Container) bool {
		id := ids.Container(k.GetId())
		return container != "" && id != container || attempt != "" && id.Attempt() != attempt ||
			c.has("am") && !slices.Contains(masters, k.GetId()) || c.has("nodeAddress") && !ranOn(k, c.value("nodeAddress"))
	})
	if len(containers) == 0 {
		return nil, nil, fmt.Errorf("%s has no container that fits these options, and so no logs", app)
	}
	return report, containers, nil
}

func ranOn(k *pb.Container, node string) bool {
	return node == k.GetNode() || node == k.GetNodeAddress() || node == nodeFolder(k) || strings.HasPrefix(k.GetNodeAddress(), node+":")
}

// nodeFolder names a container's node as Hadoop's store of logs does.
func nodeFolder(k *pb.Container) string {
	return strings.NewReplacer(":", "_", "/", "_").Replace(k.GetNodeAddress())
}

// chosenMasters returns the containers that -am names.
func (c *call) chosenMasters(app *pb.Application) (containers []string, err error) {
	latest := ids.Attempt(lastAttempt(app).GetId()).Number()
	for _, word := range upper(c.given["am"]) {
		n, err := strconv.ParseUint(word, 10, 64)
		switch {
		case word == "-1":
			n = latest
		case word == "ALL":
		case err != nil || n == 0:
			return nil, usagef("-am takes attempts' numbers, -1 or ALL, not %.40q", word)
		case n > latest:
			return nil, fmt.Errorf("%s has no attempt %d: its latest is %d", app.GetId(), n, latest)
		}
		for _, attempt := range app.GetAttempts() {
			if word == "ALL" || ids.Attempt(attempt.GetId()).Number() == n {
				containers = append(containers, attempt.GetContainerId())
			}
		}
	}
	return containers, nil
}

func logName(stream pb.LogStream) string { return strings.ToLower(pb.EnumName(stream)) }

// chosenLogs returns those of a container's two that the options choose, which is at least one.
func (c *call) chosenLogs() ([]pb.LogStream, error) {
	patterns := slices.Clone(c.given["log_files_pattern"])
	for _, name := range slices.Concat(c.given["log_files"], c.given["logFiles"]) {
		if name == "ALL" || name == "*" || name == ".*" {
			patterns = append(patterns, "")
		}
		patterns = append(patterns, "(?i)^"+regexp.QuoteMeta(name)+"$")
	}
	wanted, err := regexp.Compile(strings.Join(patterns, "|"))
	if err != nil {
		return nil, usagef("-log_files_pattern: %w", err)
	}
	streams := slices.DeleteFunc([]pb.LogStream{pb.LogStream_LOG_STREAM_STDERR, pb.LogStream_LOG_STREAM_STDOUT},
		func(s pb.LogStream) bool { return !wanted.MatchString(logName(s)) })
	if len(streams) == 0 {
		return nil, errors.New("no log has such a name: a container has stdout and stderr")
	}
	return streams, nil
}

// checkLogSize refuses logs past -size_limit_mb. It can count only those that are stored.
func (c *call) checkLogSize(containers []*pb.Container, streams []pb.LogStream, each int64) error {
	limit, err := c.number("size_limit_mb", 10240, -1, math.MaxInt32)
	var total int64
	for _, k := range containers {
		for _, stream := range streams {
			total += min(storedLog(k, stream).GetSizeBytes(), max(each, -each))
		}
	}
	if err == nil && limit >= 0 && total > limit<<20 {
		return fmt.Errorf("the logs have %d bytes, which is past the limit of %d MB: choose fewer, or give -size_limit_mb -1", total, limit)
	}
	return err
}

func storedLog(k *pb.Container, stream pb.LogStream) *pb.StoredFile {
	if stream == pb.LogStream_LOG_STREAM_STDOUT {
		return k.GetResults().GetStdout()
	}
	return k.GetResults().GetStderr()
}
