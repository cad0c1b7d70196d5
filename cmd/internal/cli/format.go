package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
)

// A format is the value of -o: how a command prints its result.
type format string

const (
	formatText format = "text"
	formatJSON format = "json"
)

// addFormatFlag gives a command -o. Its long name is not --output, which names a job's result files.
func addFormatFlag(cmd *cobra.Command) *format {
	f := formatText
	cmd.Flags().VarP(&f, "format", "o", "print the result as text or json")
	completeFlag(cmd, "format", cobra.FixedCompletions([]string{string(formatText), string(formatJSON)}, cobra.ShellCompDirectiveNoFileComp))
	return &f
}

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "FORMAT" }

func (f *format) Set(s string) error {
	chosen := format(strings.ToLower(strings.TrimSpace(s)))
	if chosen != formatText && chosen != formatJSON {
		return errors.New("choose text or json")
	}
	*f = chosen
	return nil
}

// A result is what a command has to show. Its exported fields are its JSON form.
type result interface {
	// text lays the result out for people.
	text(page *render.Page)
}

// print writes a result to standard output.
func (f *format) print(cmd *cobra.Command, r result) error {
	if *f == formatJSON {
		return render.JSON(cmd.OutOrStdout(), r)
	}
	var page render.Page
	r.text(&page)
	_, err := page.WriteTo(cmd.OutOrStdout())
	return err
}

// A doneView is the result of a command that leaves nothing to show but its subject.
type doneView struct {
	Name  string `json:"name"`
	state string
}

func (v doneView) text(page *render.Page) { page.Line(v.Name + " is " + v.state) }
