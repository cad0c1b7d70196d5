package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/leader"
)

// quietWait is how long a wait for a leader, or for a turn, goes unmentioned. An ordinary failover is shorter.
const quietWait = 2 * time.Second

// A console is a command's two outputs, which its goroutines may share.
type console struct {
	stdout, stderr *render.Stream
}

func newConsole(cmd *cobra.Command) console {
	return console{render.NewStream(cmd.OutOrStdout()), render.NewStream(cmd.ErrOrStderr())}
}

// noticef tells the user one line on standard error.
func (c console) noticef(format string, args ...any) {
	_ = c.stderr.Line("plyard: " + fmt.Sprintf(format, args...)) // There is nowhere else to say that this failed.
}

// mentionRefusal says once why a call is being put off.
func (c console) mentionRefusal() client.Option {
	var once sync.Once
	return client.WithOnPutOff(func(refusal error, total time.Duration) {
		if total >= quietWait {
			why, _, _ := strings.Cut(leader.Describe(refusal), ": try again in ") // The command does that itself.
			once.Do(func() { c.noticef("waiting for a turn: %s", why) })
		}
	})
}

// A session is one command's use of a cluster.
type session struct {
	*client.Client
	console
}

// needsNoLeader is the annotation of a command that has something to say of a cluster that is down.
const needsNoLeader = "needs-no-leader"

// connected runs work with the cluster that the command's settings name.
func connected(cmd *cobra.Command, work func(session) error, opts ...client.Option) error {
	s := session{console: newConsole(cmd)}
	mention := time.AfterFunc(time.Hour, func() { s.noticef("waiting for a leader") })
	mention.Stop()
	defer mention.Stop()

	onSearch := client.WithOnSearch(func(searching bool) {
		if searching {
			mention.Reset(quietWait)
		} else {
			mention.Stop()
		}
	})
	config, err := client.FindConfig(cmd.Flag(configFlag).Value.String())
	if err != nil {
		return err
	}
	s.Client, err = client.Open(config, append([]client.Option{onSearch, s.mentionRefusal()}, opts...)...)
	if err != nil {
		return err
	}
	defer s.Close()
	if expiry, soon := s.Expiry(); soon && cmd.Name() != "renew" {
		s.noticef(`your certificate expires at %s: run "plyard user renew"`, wording.Time(expiry))
	}
	if cmd.Annotations[needsNoLeader] == "" {
		if err := checkDevRuns(config); err != nil {
			return err
		}
	}
	if err = work(s); err != nil {
		_ = s.stderr.EndLine() // The error comes next, and a task may have left a line unfinished.
	}
	return err
}

// report makes cmd ask the cluster and print the result, if there is one, even with an error.
func report(cmd *cobra.Command, ask func(context.Context, session) (result, error)) *cobra.Command {
	out := addFormatFlag(cmd)
	if cmd.Args == nil {
		cmd.Args, cmd.ValidArgsFunction = takes(), cobra.NoFileCompletions
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return connected(cmd, func(s session) error {
			r, err := ask(cmd.Context(), s)
			if r != nil {
				if err := out.print(cmd, r); err != nil {
					return err
				}
			}
			return err
		})
	}
	return cmd
}

// reportOn is report for a command whose one argument names what it is about.
func reportOn[T ~string](cmd *cobra.Command, subject argument[T], ask func(context.Context, session, T) (result, error)) *cobra.Command {
	var value T
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if err = takes(subject.name)(cmd, args); err == nil {
			value, err = subject.parse(args[0])
		}
		return err
	}
	cmd.ValidArgsFunction = completeFirst(subject.choices)
	return report(cmd, func(ctx context.Context, s session) (result, error) { return ask(ctx, s, value) })
}

// pollEvery is how often a command asks again for a change that the API cannot announce.
const pollEvery = 250 * time.Millisecond
