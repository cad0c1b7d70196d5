package health

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shirou/gopsutil/v4/disk"
	"golang.org/x/sys/unix"
)

const (
	// A failed disk costs a node its containers, so one bad probe is not enough.
	probesToFail = 3

	// A full disk must regain this much beyond its limit, so that it does not flap around it.
	spareFreeShare    = 0.25 // Of MinFreeBytes.
	spareUsedFraction = 0.02

	probeName = ".health-probe"
)

// A diskSample is what one probe saw.
type diskSample struct {
	err          error
	freeBytes    uint64
	usedFraction float64
}

func probeDisk(dir string) diskSample {
	if err := writeProbe(filepath.Join(dir, probeName)); err != nil {
		return diskSample{err: err}
	}
	usage, err := disk.Usage(dir)
	if err != nil {
		return diskSample{err: err}
	}
	return diskSample{freeBytes: usage.Free, usedFraction: usage.UsedPercent / 100}
}

// writeProbe makes a new file each time, which also shows when the inodes have run out.
func writeProbe(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(make([]byte, 4096))
	return cmp.Or(err, f.Sync(), f.Close(), os.Remove(path))
}

// A diskVerdict is the judgement of the probes so far. The zero value is a healthy disk.
type diskVerdict struct {
	report   Report
	failures int // In a row.
}

// unproven is the verdict on a disk that has not passed a probe since the start, or since one hung.
// It gets no benefit of the doubt.
var unproven = diskVerdict{failures: probesToFail - 1}

// next judges one more sample. Reasons name limits and not readings, so that a report changes only
// when the verdict does.
func (v diskVerdict) next(c Config, s diskSample) diskVerdict {
	minFree, maxUsed := float64(c.MinFreeBytes), c.MaxUsedFraction
	if v.report.State == Full {
		minFree *= 1 + spareFreeShare
		maxUsed = max(maxUsed-spareUsedFraction, maxUsed/2)
	}
	full := func(why string) diskVerdict {
		return diskVerdict{report: Report{State: Full, Reason: fmt.Sprintf("the disk of %s is full: %s; free some space", c.Dir, why)}}
	}
	switch {
	case errors.Is(s.err, unix.ENOSPC), errors.Is(s.err, unix.EDQUOT):
		return full("it has no room for one more file")
	case errors.Is(s.err, unix.EMFILE), errors.Is(s.err, unix.ENFILE), errors.Is(s.err, unix.ENOMEM):
		return v // These say nothing about the disk.
	case s.err != nil:
		if v.failures++; v.failures >= probesToFail {
			v.report = diskFailed(c.Dir, s.err.Error())
		}
		return v
	case float64(s.freeBytes) < minFree:
		return full(fmt.Sprintf("its free space fell below the minimum of %d MiB", c.MinFreeBytes>>20))
	case maxUsed > 0 && s.usedFraction > maxUsed:
		return full(fmt.Sprintf("its use rose above the maximum of %.4g%%", c.MaxUsedFraction*100))
	default:
		return diskVerdict{}
	}
}

func diskFailed(dir, why string) Report {
	return Report{State: Unhealthy, DiskFailed: true, Reason: fmt.Sprintf("the disk of %s has failed: %s", dir, why)}
}
