package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/constraint"
)

// The exit statuses that every command shares.
const (
	statusFailed = 1
	statusUsage  = 2
)

// statusRemoved tells a replica's supervisor not to start it again.
const statusRemoved = 3

// An exitError ends the command with a status of its own. With no cause, nothing is printed.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// A usageError is a fault in the command line that the command itself found.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// usage marks err, if there is one, as a fault in the command line.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// execute runs a command line, prints its error on one line, with the place of a mistake in a
// constraint below, and returns its exit status. Whatever
// is refused before a command's RunE begins, such as a flag or the count of arguments, is wrong usage.
func execute(ctx context.Context, root *cobra.Command, args []string) int {
	began := false
	walk(root, func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				began = true
				return run(cmd, args)
			}
		}
	})
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}

	status, message, excerpt := statusFailed, strings.TrimSpace(err.Error()), ""
	if wrong, ok := errors.AsType[*constraint.SyntaxError](err); ok {
		message, excerpt = strings.Replace(message, "\n"+wrong.Excerpt(), "", 1), wrong.Excerpt()+"\n"
	}
	message = strings.ReplaceAll(message, "\n", "; ")
	if exit, ok := errors.AsType[*exitError](err); ok {
		if exit.cause == nil {
			return exit.status
		}
		status = exit.status
	} else if !began || errors.As(err, new(usageError)) {
		status = statusUsage
		message += fmt.Sprintf(" (see %q)", cmd.CommandPath()+" --help")
	}
	notify(root, message)
	fmt.Fprint(root.ErrOrStderr(), excerpt)
	return status
}

// notify tells the user one line on standard error.
func notify(cmd *cobra.Command, message string) {
	fmt.Fprintln(cmd.ErrOrStderr(), "plyard:", render.Escape(auth.HideJoinTokens(message)))
}

// walk visits a command and all below it, parents first.
func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walk(child, visit)
	}
}
