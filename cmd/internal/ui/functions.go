package ui

import (
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/cmd/internal/overview"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// functions are what the templates may call.
func functions() template.FuncMap {
	return template.FuncMap{
		"name": wording.Name, "health": wording.Health, "ending": wording.Ending, "percent": wording.Percent,
		"cores": wording.Cores, "rate": wording.Rate, "share": wording.Share,
		"tone": overview.ToneOf, "role": overview.Role, "amount": overview.Amount,
		"lower": strings.ToLower, "trim": strings.TrimSpace, "join": strings.Join, "segment": url.PathEscape,

		"time":  func(t *timestamppb.Timestamp) string { return wording.Time(wording.TimeOf(t)) },
		"clock": func(t *timestamppb.Timestamp) string { return wording.Clock(wording.TimeOf(t)) },
		"span": func(from, to *timestamppb.Timestamp) string {
			return wording.Span(wording.TimeOf(from), wording.TimeOf(to))
		},
		"size": func(r *pb.Resources) string { return resources.FromProto(r).String() },
		"bytes": func(n *int64) string {
			if n == nil {
				return ""
			}
			return wording.Bytes(float64(*n))
		},
		"held": func(c *pb.Consumption) string {
			return wording.Held(float64(c.GetMemoryMibMilliseconds())/1000, float64(c.GetVcoreMilliseconds())/1000)
		},
		"count":  grouped,
		"task":   taskName,
		"number": func(id string) uint64 { return ids.Container(id).Number() },
		"appOf":  func(id string) ids.App { return ids.Container(id).App() },

		"fraction": func(f float64) string { return wording.Percent(&f) },
		"width":    func(fraction float64) string { return percentOf(fraction, 1) },
		"meter": func(resource string, n *pb.Node) meter {
			return meter{overview.Read(resource, n.GetInfo().GetCapacity(), n.GetAllocated(), n.GetContainerUsage())}
		},
		"kinds": overview.Kinds,
		"chart": drawChart,
	}
}

func taskName(c *pb.Container) string {
	if c.GetMaster() {
		return wording.Master
	}
	if _, err := strconv.Atoi(c.GetTask()); err == nil { // It stands beside the container's number.
		return "task " + c.GetTask()
	}
	return c.GetTask()
}

// grouped writes a count with commas between its thousands.
func grouped(count any) string {
	digits := fmt.Sprint(count)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// percentOf writes a length in a drawing, which stays within it.
func percentOf(part, whole float64) string {
	if !(part > 0 && whole > 0) {
		return "0%"
	}
	return strconv.FormatFloat(100*min(part/whole, 1), 'f', 2, 64) + "%"
}
