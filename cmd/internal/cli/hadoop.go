package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/nm/hadoop"
	"github.com/plyard/plyard/nm/hadoop/launcher"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// statusNotFound is a shell's for a program that it cannot find.
const statusNotFound = 127

func newHadoopCommand() *cobra.Command {
	return noun("hadoop", "Run Spark, Flink and other clients of YARN", newHadoopExecCommand(), newHadoopEnvCommand())
}

func newHadoopExecCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARG...]",
		Short: "Run a Hadoop client against the cluster",
		Long: `Runs the command with a yarn-site.xml that leads to the cluster and a token that
lets it act as you, and returns its status. Your own files in HADOOP_CONF_DIR stay
in force, but for the settings that say where YARN is.`,
		Example: `  plyard hadoop exec -- spark-submit --master yarn job.py
  plyard hadoop exec --ttl 720h -- flink run -t yarn-application job.jar`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give the command to run, after --")
			}
			return nil
		},
	}
	cmd.Flags().SetInterspersed(false)
	equip := addHadoopFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		dir, env, err := equip()
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		program := exec.Command(args[0], args[1:]...)
		program.Env = append(os.Environ(), env...)
		status, err := launcher.Supervise(program)
		if err != nil {
			status = statusNotFound
		}
		return &exitError{status, err}
	}
	return cmd
}

func newHadoopEnvCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the variables that lead Hadoop's clients to the cluster",
		Long: `Writes what "plyard hadoop exec" would to a new folder in TMPDIR, and prints the
variables for a shell. PLYARD_HADOOP_TOKEN is the same token, for the REST routes.`,
		Example:           `  eval "$(plyard hadoop env)"`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	equip, out := addHadoopFlags(cmd), addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, env, err := equip()
		if err != nil {
			return err
		}
		view := variablesView{map[string]string{}}
		for _, variable := range env {
			name, value, _ := strings.Cut(variable, "=")
			view.Variables[name] = value
		}
		return out.print(cmd, view)
	}
	return cmd
}

type variablesView struct {
	Variables map[string]string `json:"variables"`
}

func (v variablesView) text(page *render.Page) {
	for _, name := range slices.Sorted(maps.Keys(v.Variables)) {
		page.Line(fmt.Sprintf("export %s='%s'", name, strings.ReplaceAll(v.Variables[name], "'", `'\''`)))
	}
}

// addHadoopFlags returns a function that makes a folder with all that a client needs, and the variables that name it.
func addHadoopFlags(cmd *cobra.Command) func() (dir string, env []string, err error) {
	ttl := 24 * time.Hour
	cmd.Flags().Var((*spanFlag)(&ttl), "ttl", "let the token last this long; a client that waits for its job needs it to the end")
	return func() (dir string, env []string, err error) {
		var token *plyardv1.GetHadoopTokenResponse
		err = connected(cmd, func(s session) (err error) {
			token, err = s.HadoopToken(cmd.Context(), ttl)
			return err
		})
		if err == nil {
			dir, err = os.MkdirTemp("", "plyard-hadoop-")
		}
		if err != nil {
			return "", nil, err
		}
		if env, err = writeHadoopFiles(cmd.Context(), dir, token); err != nil {
			return "", nil, errors.Join(err, os.RemoveAll(dir))
		}
		return dir, env, nil
	}
}

// writeHadoopFiles keeps the tokens apart from the settings, all of which Spark ships to its containers.
func writeHadoopFiles(ctx context.Context, dir string, token *plyardv1.GetHadoopTokenResponse) (env []string, err error) {
	conf, tokenFile := filepath.Join(dir, "conf"), filepath.Join(dir, "tokens")
	classpath := filepath.SplitList(os.Getenv("HADOOP_CLASSPATH"))
	if len(classpath) > 0 {
		classpath = append([]string{"$" + hadoop.ConfVariable}, classpath...)
	}
	if err := hadoop.WriteConf(conf, cmp.Or(os.Getenv(hadoop.ConfVariable), os.Getenv("YARN_CONF_DIR")), hadoop.Endpoints(token.GetReplicas()), classpath); err != nil {
		return nil, err
	}
	var tokens []byte
	if own := os.Getenv(hadoop.TokenFileVariable); own != "" {
		tokens, err = os.ReadFile(own)
	}
	if err == nil {
		ours := hadoop.NewToken(hadoop.UserTokenKind, token.GetIdentifier(), token.GetPassword(), tokenService(ctx, token.GetReplicas()))
		tokens, err = hadoop.ReplaceTokens(tokens, hadoop.UserTokenKind, ours)
	}
	if err != nil {
		return nil, fmt.Errorf("read the file that %s names: %w", hadoop.TokenFileVariable, err)
	}
	return []string{
		hadoop.ConfVariable + "=" + conf,
		"YARN_CONF_DIR=" + conf,
		hadoop.TokenFileVariable + "=" + tokenFile,
		"HADOOP_USER_NAME=" + cmp.Or(os.Getenv("HADOOP_USER_NAME"), token.GetUser()),
		"PLYARD_HADOOP_TOKEN=" + hadoop.Bearer(token.GetIdentifier(), token.GetPassword()),
	}, os.WriteFile(tokenFile, tokens, 0o600)
}

// tokenService lists each way in which Java may spell a replica: it offers a token only where it finds itself named.
func tokenService(ctx context.Context, replicas []*plyardv1.Replica) string {
	var spellings []string
	for _, r := range replicas {
		host, port, _ := net.SplitHostPort(r.GetHadoopAddress())
		addresses, _ := net.DefaultResolver.LookupHost(ctx, host) // One that is gone should not keep a client from the others.
		for _, name := range append(addresses, strings.ToLower(host)) {
			spellings = append(spellings, name+":"+port)
		}
	}
	return strings.Join(spellings, ",")
}
