// Package launcher is the first process of a container that a Hadoop client described. It writes the
// tokens, settings and script as YARN's NodeManager would, but as the task's own account. It is not API.
package launcher

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// Command is the word after "plyard" that leads to Main.
const Command = "hadoop-container"

// Main takes a file that holds a launch. It runs in the working folder, keeps its own files in TMPDIR,
// and returns the command's status.
func Main(args []string) int {
	status, err := run(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "plyard: cannot start the container:", err)
		return 1
	}
	return status
}

func run(args []string) (status int, err error) {
	if len(args) != 1 {
		return 0, errors.New("only a NodeManager gives this command")
	}
	data, err := os.ReadFile(args[0])
	launch := &hd.Launch{}
	if err := errors.Join(err, proto.Unmarshal(data, launch)); err != nil {
		return 0, err
	}
	own := os.TempDir()
	logs, scriptFile := filepath.Join(own, "logs"), filepath.Join(own, "launch_container.sh")
	env, err := equip(launch, own)
	if err == nil {
		err = errors.Join(os.Mkdir(logs, 0o700), os.WriteFile(scriptFile, script(launch.GetContext(), logs), 0o600))
	}
	if err != nil {
		return 0, err
	}
	cmd := exec.Command("bash", scriptFile)
	cmd.Env = slices.Concat(env, []string{"LOCAL_DIRS=" + own, "LOG_DIRS=" + logs})
	defer follow(logs, os.Stdout, os.Stderr)()
	return Supervise(cmd)
}

// equip writes the container's tokens and, for a master, the settings that lead to the replicas. It
// returns the environment that names them.
func equip(launch *hd.Launch, own string) (env []string, err error) {
	tokens, tokenFile := launch.GetContext().GetTokens(), filepath.Join(own, "container_tokens")
	env = append(os.Environ(), hadoop.TokenFileVariable+"="+tokenFile)
	if token := os.Getenv(plyardv1.EnvMasterToken); token != "" {
		attempt, conf := ids.Attempt(os.Getenv(plyardv1.EnvAttemptID)), filepath.Join(own, "conf")
		if tokens, err = hadoop.ReplaceTokens(tokens, hadoop.MasterTokenKind, hadoop.MasterToken(attempt, token)); err != nil {
			return nil, err
		}
		if err := hadoop.WriteConf(conf, os.Getenv(hadoop.ConfVariable), launch.GetReplicas(), installed(launch.GetContext())); err != nil {
			return nil, err
		}
		// There is no web proxy, so a master's pages need no prefix.
		env = append(env, hadoop.ConfVariable+"="+conf, "APPLICATION_WEB_PROXY_BASE=")
	}
	return env, os.WriteFile(tokenFile, tokens, 0o600)
}

// installed returns the part of a master's classpath that is on the node and not in its working folder.
// Flink's master tells its tasks where Hadoop is from its own settings, which are not the client's.
func installed(master *hd.LaunchContext) []string {
	return slices.DeleteFunc(strings.Split(expander("").Replace(master.GetEnv()["CLASSPATH"]), ":"), func(entry string) bool {
		return !strings.HasPrefix(entry, "/") && !strings.HasPrefix(entry, "$HADOOP_")
	})
}

// Supervise runs a program in this process's stead: with its standard files, and passing on the
// signals that it gets. It returns the status as a shell would.
func Supervise(cmd *exec.Cmd) (status int, err error) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)
	defer close(signals)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for s := range signals {
			_ = cmd.Process.Signal(s) // It may have ended.
		}
	}()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, err
	}
	if ended := cmd.ProcessState.Sys().(syscall.WaitStatus); ended.Signaled() {
		return 128 + int(ended.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}
