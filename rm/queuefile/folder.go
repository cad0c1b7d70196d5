package queuefile

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// ReadFolder reads Hadoop's configuration folder: yarn-site.xml, if it is there, and the queue file
// of the scheduler that it chooses.
func ReadFolder(dir string) (Result, error) {
	d := newDraft()
	site, err := open(filepath.Join(dir, "yarn-site.xml"))
	if err == nil {
		d.readSite(*site)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return Result{}, err
	}
	name := "capacity-scheduler.xml"
	switch policy, _ := d.sitePolicy(); policy {
	case pb.Policy_POLICY_FIFO:
		return Parse(nil, site)
	case pb.Policy_POLICY_FAIR:
		name = "fair-scheduler.xml"
		d.global(fairPrefix).read("allocation.file", func(named string) error { name = named; return nil })
	default:
	}
	if d.failed() {
		return Result{}, d.err
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	queues, err := open(name)
	if err != nil {
		return Result{}, fmt.Errorf("read the queue file: %w", err)
	}
	return parse(queues, site, func(d *draft) {
		if p := d.global(fairPrefix).find("allocation.file"); p != nil {
			p.used = true
		}
	})
}
