// Package witness is what a drill runs on the cluster: tasks, and a master, that write down what
// they do. Their notes are evidence that owes nothing to the ResourceManager. It uses only rpc, as
// any user's program would. It is not API.
package witness

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// Command is the hidden command of the plyard program that runs [Main].
const Command = "witness"

// A Script tells a job's witnesses what to do.
type Script struct {
	// Job names the job among a drill's.
	Job string `json:"job"`
	// Program is the plyard program, as a container finds it.
	Program string `json:"program"`
	// Ledger is a file that all witnesses add their notes to, if they share a machine. The notes
	// also go to standard output.
	Ledger string `json:"ledger,omitempty"`

	Tasks int `json:"tasks"`
	// Longest is how long the last task takes. The others end before it, at even intervals.
	Longest time.Duration `json:"longest"`
	// Fails has every run of every task fail.
	Fails bool `json:"fails,omitempty"`
	// Copies has each task copy [InputFile] to [OutputFile].
	Copies bool `json:"copies,omitempty"`

	// These make it one step of a job. First is added to its tasks' indexes, and Reads, which must
	// all be the same, take the place of [InputFile].
	First int      `json:"first,omitempty"`
	Reads []string `json:"reads,omitempty"`
}

// The files of a script that copies.
const (
	InputFile  = "input"
	OutputFile = "output"
)

// The roles of a witness.
const (
	Task   = "task"
	Master = "master"
)

// Argv returns the command that plays the script in a role.
func (s Script) Argv(role string) []string {
	text, _ := json.Marshal(s) // It has only plain fields.
	return []string{s.Program, Command, role, string(text)}
}

// Main takes the arguments that follow [Command].
func Main(ctx context.Context, args []string) error {
	var s Script
	if len(args) != 2 || json.Unmarshal([]byte(args[1]), &s) != nil {
		return errors.New(`only "plyard chaos" runs a witness`)
	}
	if args[0] == Master {
		return s.master(ctx)
	}
	return s.task()
}
