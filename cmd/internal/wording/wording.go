// Package wording puts the API's values into words, once for the commands and the web page. What it
// returns is not escaped, and is empty for a value that is absent. It is not API.
package wording

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// Master stands where a task's name would, for the container of a master.
const Master = "master"

// Name returns an enum value's name without its type's prefix, which is how YARN spells it.
func Name(value protoreflect.Enum) string { return pb.EnumName(value) }

// Health names what a node's own checks found.
func Health(h *pb.Health) string {
	if h.GetState() == pb.HealthState_HEALTH_STATE_UNSPECIFIED {
		return "HEALTHY"
	}
	return Name(h.GetState())
}

// TimeOf returns the zero time for an absent one, which the functions here and omitzero leave out.
func TimeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

// Time writes a moment in the local zone.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// Clock is Time without the date, if that is today's.
func Clock(t time.Time) string {
	return strings.TrimPrefix(Time(t), time.Now().Format(time.DateOnly)+" ")
}

// Span says how long something took, or has taken so far.
func Span(start, finish time.Time) string {
	if start.IsZero() {
		return ""
	}
	if finish.IsZero() {
		finish = time.Now()
	}
	span := max(finish.Sub(start), 0)
	if span < 10*time.Second {
		return span.Round(10 * time.Millisecond).String()
	}
	return span.Round(time.Second).String()
}

// Percent writes a fraction of 1.
func Percent(fraction *float64) string {
	if fraction == nil {
		return ""
	}
	return fmt.Sprintf("%.0f%%", *fraction*100)
}

// Cores writes how many cores were measured to be busy.
func Cores(cores *float64) string {
	if cores == nil {
		return ""
	}
	return fmt.Sprintf("%.2f", *cores)
}

// Bytes writes a measured size, rounded.
func Bytes(bytes float64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%.0fB", bytes)
	}
	units := "KMGTP"
	for bytes /= 1024; bytes >= 1024 && len(units) > 1; bytes /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f%ciB", bytes, units[0])
}

// Rate writes bytes a second.
func Rate(bytesPerSecond *float64) string {
	if bytesPerSecond == nil {
		return ""
	}
	return Bytes(*bytesPerSecond) + "/s"
}

// MiB rounds an amount of memory, since a sum or a share is seldom a round one.
func MiB(mib float64) string { return strings.Replace(Bytes(mib*(1<<20)), ".0", "", 1) }

// Share writes a sum or a share of resources, with its memory rounded.
func Share(r *pb.Resources) string {
	size := resources.FromProto(r)
	if size.IsZero() {
		return ""
	}
	_, rest, _ := strings.Cut(size.String(), ",")
	return MiB(float64(size.MemoryMiB)) + "," + rest
}

// Ending says how a container ended, or why it is being stopped.
func Ending(c *pb.Container) string {
	e := c.GetEnding()
	if e == nil {
		if c.GetStopCause() != pb.Cause_CAUSE_UNSPECIFIED {
			return "stopping: " + Name(c.GetStopCause())
		}
		return ""
	}
	text := Name(e.GetCause())
	if e.ExitCode != nil {
		text += fmt.Sprint(", exit code ", e.GetExitCode())
	}
	if e.GetSignal() != 0 {
		text += fmt.Sprint(", signal ", e.GetSignal())
	}
	if e.GetMessage() != "" {
		text += ": " + e.GetMessage()
	}
	return text
}

// WentWrong is false for a container that still runs, succeeded or was no longer wanted.
func WentWrong(e *pb.Ending) bool {
	switch e.GetCause() {
	case pb.Cause_CAUSE_UNSPECIFIED, pb.Cause_CAUSE_RELEASED, pb.Cause_CAUSE_APPLICATION_ENDED:
		return false
	default:
		return !e.Succeeded()
	}
}

// Held says what an application's containers took from the cluster.
func Held(memoryMiBSeconds, vcoreSeconds float64) string {
	return fmt.Sprintf("%.0f MiB-seconds, %.1f vcore-seconds", memoryMiBSeconds, vcoreSeconds)
}
