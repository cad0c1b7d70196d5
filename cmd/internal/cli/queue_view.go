package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rm/queuefile"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func policyName(p plyardv1.Policy) string { return strings.ToLower(wording.Name(p)) }

type queueView struct {
	Path       ids.Queue `json:"path"`
	Leaf       bool      `json:"leaf"`
	State      string    `json:"state"`
	OnDemand   bool      `json:"onDemand"`
	Guarantee  sizeView  `json:"guarantee"`
	FairShare  sizeView  `json:"fairShare"`
	Maximum    sizeView  `json:"maximum"`
	Used       sizeView  `json:"used"`
	Demand     sizeView  `json:"demand"`
	Apps       uint64    `json:"liveApps"`
	Containers uint64    `json:"liveContainers"`
	// The amounts above are of the nodes without a label.
	Partitions []partitionView `json:"partitions"`
}

type partitionView struct {
	Label     string   `json:"label"`
	Guarantee sizeView `json:"guarantee"`
	Maximum   sizeView `json:"maximum"`
	Used      sizeView `json:"used"`
	Demand    sizeView `json:"demand"`
}

func viewPartition(p *plyardv1.PartitionReport) partitionView {
	return partitionView{p.GetLabel(), viewSize(p.GetGuarantee()), viewSize(p.GetMaximum()), viewSize(p.GetUsed()), viewSize(p.GetPending())}
}

func viewQueue(q *plyardv1.QueueReport) queueView {
	return queueView{
		Path: ids.Queue(q.GetPath()), Leaf: !q.GetParent(), State: wording.Name(q.GetState()), OnDemand: q.GetOnDemand(),
		Guarantee: viewSize(q.GetGuarantee()), FairShare: viewSize(q.GetFairShare()), Maximum: viewSize(q.GetMaximum()),
		Used: viewSize(q.GetUsed()), Demand: viewSize(q.GetPending()), Apps: q.GetApps(), Containers: q.GetContainers(),
		Partitions: viewsOf(q.GetPartitions(), viewPartition),
	}
}

type queueListView struct {
	Policy string      `json:"policy"`
	Queues []queueView `json:"queues"`
}

func (l queueListView) text(page *render.Page) {
	lastChild := map[ids.Queue]ids.Queue{}
	for _, q := range l.Queues {
		lastChild[q.Path.Parent()] = q.Path
	}
	page.Row("QUEUE", "STATE", "GUARANTEE", "USED", "MAXIMUM", "DEMAND", "APPS")
	indents := map[ids.Queue]string{}
	for _, q := range l.Queues {
		branch, below := "├─ ", "│  "
		switch {
		case q.Path.Parent() == "":
			branch, below = "", ""
		case lastChild[q.Path.Parent()] == q.Path:
			branch, below = "└─ ", "   "
		}
		indent, name := indents[q.Path.Parent()], q.Path.Name()
		if indents[q.Path] = indent + below; q.OnDemand {
			name += " (on demand)"
		}
		page.Row(indent+branch+name, q.State, q.Guarantee.brief(), q.Used.brief(), q.Maximum.brief(), q.Demand.brief(), countText(q.Apps))
	}
	page.Line("")
	l.labelled(page)
	page.Line("The policy is " + l.Policy + ".")
}

// labelled lists the leaves' parts of the nodes with each label, if there are such nodes.
func (l queueListView) labelled(page *render.Page) {
	var rows [][]string
	for _, q := range l.Queues {
		for _, p := range q.Partitions {
			if q.Leaf {
				rows = append(rows, []string{p.Label, string(q.Path), p.Guarantee.brief(), p.Used.brief(), p.Maximum.brief(), p.Demand.brief()})
			}
		}
	}
	if len(rows) == 0 {
		return
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return strings.Compare(a[0], b[0]) })
	page.Row("LABEL", "QUEUE", "GUARANTEE", "USED", "MAXIMUM", "DEMAND")
	for _, row := range rows {
		page.Row(row...)
	}
	page.Line("")
}

func (s sizeView) brief() string { return wording.Share(s.proto()) }

type validView struct {
	Policy   string   `json:"policy"`
	Leaves   []string `json:"leaves"`
	Warnings []string `json:"warnings"`
}

func (v validView) text(page *render.Page) {
	page.Line("Valid, for the " + v.Policy + " policy. These queues take applications:")
	for _, leaf := range v.Leaves {
		page.Line("  " + leaf)
	}
}

type appliedView struct {
	Applied  bool               `json:"applied"`
	Changes  []queuefile.Change `json:"changes"`
	Draining []string           `json:"draining"`
	Warnings []string           `json:"warnings"`
}

func (v appliedView) text(page *render.Page) {
	for _, c := range v.Changes {
		switch {
		case c.Kind == queuefile.Added:
			page.Line(strings.TrimSuffix("+ "+c.Queue+"  "+c.To, "  "))
		case c.Kind == queuefile.Removed && slices.Contains(v.Draining, c.Queue):
			page.Line("- " + c.Queue + "  is in use, and drains first")
		case c.Kind == queuefile.Removed:
			page.Line("- " + c.Queue)
		default:
			page.Line("~ " + strings.TrimSpace(fmt.Sprintf("%s  %s: %s → %s", c.Queue, c.Setting, c.From, c.To)))
		}
	}
	switch {
	case len(v.Changes) == 0:
		page.Line("Nothing changes.")
	case v.Applied:
		page.Line("Applied.")
	default:
		page.Line("Nothing was applied: this was a dry run.")
	}
}

type exportView struct {
	YAML string `json:"yaml"`
}

func (v exportView) text(page *render.Page) {
	for line := range strings.Lines(v.YAML) {
		page.Line(strings.TrimSuffix(line, "\n"))
	}
}

type demandView struct {
	Queue ids.Queue `json:"queue"`
	User  ids.User  `json:"user"`
	sizeView
	Count   uint64 `json:"count"`
	Granted uint64 `json:"granted"`
	// Reason is a sentence, and Code the stable name that "app explain" gives it. Both are empty if
	// everything was granted.
	Reason  string `json:"reason"`
	Code    string `json:"code"`
	Setting string `json:"setting"`
}

type demandsView struct {
	Demands []demandView `json:"demands"`
}

func (v demandsView) text(page *render.Page) {
	page.Row("QUEUE", "USER", "EACH", "ASKED", "GRANTED", "WHY NO MORE")
	for _, d := range v.Demands {
		page.Row(string(d.Queue), string(d.User), d.describe(), countText(d.Count), countText(d.Granted), d.Reason)
	}
}
