package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/admission"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
	"github.com/plyard/plyard/rpc/validate"
)

func newQueueSimulateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate FILE",
		Short: "Show who would get what under a queue file, with no cluster",
		Long: `Runs the real scheduler on an empty cluster of equal nodes, with all demands at once,
until nothing more fits. Each demand is one application, whose master is left out.

A demand is KEY=VALUE pairs with commas between them: queue, user, group (once for
each, the primary one first), count, memory, vcores, and any resource that the nodes
have. It is placed and admitted as a submission would be. By default it is for one
container of 1GiB and one vcore.`,
		Example: `  plyard queue simulate queues.yaml --nodes 10 --node-memory 10GiB --node-vcores 10 \
    --demand queue=eng,user=ana,count=100,memory=1GiB --demand queue=prod,user=bo,count=30`,
	}
	files, out, flags := takesQueueFiles(cmd), addFormatFlag(cmd), cmd.Flags()
	nodes, vcores, memory, named := countFlag{3, 1}, countFlag{8, 1}, sizeFlag(8<<10), resourceFlag{}
	flags.Var(&nodes, "nodes", "give the cluster this many nodes")
	flags.Var(&memory, "node-memory", "give each node this much memory")
	flags.Var(&vcores, "node-vcores", "give each node this many vcores")
	flags.Var(&named, "node-resource", "give each node this much of a named resource; may be repeated")
	texts := flags.StringArray("demand", nil, "add an application, written as `KEY=VALUE,…`; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		nodeSize := &plyardv1.Resources{MemoryMib: int64(memory), Vcores: int64(vcores.n), Named: named}
		demands, err := parseDemands(*texts, named)
		if err := cmp.Or(err, limits.Check("nodes", nodes.n, limits.Nodes), validate.Resources(nodeSize)); err != nil {
			return usage(err)
		}
		read, err := files.read(cmd)
		if err != nil {
			return err
		}
		view, err := simulate(read.Config, int(nodes.n), resources.FromProto(nodeSize), demands)
		if err != nil {
			return err
		}
		return out.print(cmd, view)
	}
	return cmd
}

type demand struct {
	who   admission.Person
	queue string
	size  resources.Resources
	count countFlag
}

func parseDemands(texts []string, named resourceFlag) (demands []demand, err error) {
	if len(texts) == 0 {
		return nil, errors.New("give at least one --demand, such as --demand queue=default,count=10")
	}
	total := int64(0)
	for _, text := range texts {
		d := demand{who: admission.Person{User: "user"}, size: resources.Resources{MemoryMiB: 1 << 10, VCores: 1}, count: countFlag{1, 1}}
		for pair := range strings.SplitSeq(strings.TrimRight(text, ", "), ",") {
			key, value, _ := strings.Cut(pair, "=")
			if err := d.set(strings.TrimSpace(key), strings.TrimSpace(value), named); err != nil {
				return nil, fmt.Errorf("%.80q in --demand: %w", pair, err)
			}
		}
		demands, total = append(demands, d), total+int64(d.count.n)
	}
	return demands, limits.Check("the containers of a simulation", total, limits.PendingContainers)
}

func (d *demand) set(key, value string, named resourceFlag) (err error) {
	var memory sizeFlag
	var amount countFlag
	switch lower := strings.ToLower(key); {
	case lower == "queue":
		d.queue = value
	case lower == "user":
		d.who.User, err = ids.ParseName[ids.User](value)
	case lower == "group":
		d.who.Groups = append(d.who.Groups, value)
	case lower == "count":
		err = d.count.Set(value)
	case lower == resources.Memory:
		err = memory.Set(value)
		d.size.MemoryMiB = int64(memory)
	case lower == resources.VCores:
		err = amount.Set(value)
		d.size.VCores = int64(amount.n)
	case named[key] > 0:
		var n int64
		n, err = resources.ParseNamed(key, value)
		d.size = d.size.With(key, n)
	default:
		err = errors.New("the keys are queue, user, group, count, memory, vcores, and the names given with --node-resource")
	}
	return err
}

// simulate fails for a demand that has no queue, which is a slip. One that its queue refuses gets
// nothing, which is an answer.
func simulate(config *plyardv1.QueueConfig, nodes int, nodeSize resources.Resources, demands []demand) (demandsView, error) {
	state, err := fsm.New().WithQueues(config)
	if err != nil {
		return demandsView{}, err
	}
	views := make([]demandView, len(demands))
	var admitted []scheduler.Demand
	var numbers []int
	for i, d := range demands {
		leaf, err := admission.Place(state, d.who, d.queue)
		if err != nil {
			return demandsView{}, fmt.Errorf("demand %d: %w", i+1, err)
		}
		views[i] = demandView{Queue: leaf.Path, User: d.who.User, sizeView: viewSize(state.Round(leaf, d.size).Proto()), Count: uint64(d.count.n)}
		submission := &plyardv1.Submission{Queue: d.queue, NodeLabel: new(""), Master: &plyardv1.Submission_Shell{Shell: &plyardv1.ShellJob{Resources: d.size.Proto()}}}
		if _, _, err := admission.Submit(state, d.who, submission); err != nil {
			views[i].Reason, views[i].Code = err.Error(), string(scheduler.Refused)
			continue
		}
		admitted, numbers = append(admitted, scheduler.Demand{Queue: leaf.Path, User: d.who.User, Size: d.size, Count: uint64(d.count.n)}), append(numbers, i)
	}
	outcomes, err := scheduler.Simulate(state, nodes, nodeSize, admitted)
	for i, o := range outcomes {
		view := &views[numbers[i]]
		view.Granted, view.Reason, view.Code, view.Setting = o.Granted, o.Message, string(o.Reason), o.Setting
	}
	return demandsView{views}, err
}
