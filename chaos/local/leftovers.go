package local

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v4/process"
)

// Leftovers describes the files, processes and cgroups that containers have on the machine. Once all
// work has ended there should be none.
func (c *Cluster) Leftovers() (left []string) {
	for _, folder := range []string{"containers", "state", "runner/containers"} {
		left = append(left, within(c.dir, "node-*/"+folder+"/*")...)
	}
	if len(left) > 0 {
		return left // The searches below cost more.
	}
	residents := c.Residents()
	daemons, _ := c.Processes() // Without them, they are reported too.
	for _, daemon := range daemons {
		delete(residents, daemon.PID)
	}
	for pid, line := range residents {
		left = append(left, fmt.Sprintf("process %d: %s", pid, line))
	}
	for _, parent := range c.Cgroups() {
		left = append(left, within(parent, "container_*")...)
	}
	return left
}

// Residents returns the command lines of the processes that name the cluster's folder or work in it,
// by pid: daemons, shims, masters and tasks. A spare shim is left out, as a part of its NodeManager.
func (c *Cluster) Residents() map[int]string {
	found := map[int]string{}
	all, _ := process.Processes() // It fails only where the launcher cannot work at all.
	for _, p := range all {
		line, _ := p.Cmdline() // All are empty for a process that has ended.
		cwd, _ := p.Cwd()
		stderr, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", p.Pid)) // A shim has no other tie to the folder.
		if strings.Contains(line+cwd+stderr, c.dir+"/") && !strings.Contains(stderr, "/runner/spares/") {
			found[int(p.Pid)] = line
		}
	}
	return found
}

var cgroupName = regexp.MustCompile(`plyard-node-\d+-[0-9a-f]+`)

// Cgroups returns the folders under which the cluster's nodes make their containers' cgroups.
func (c *Cluster) Cgroups() (folders []string) {
	var names []string
	for _, path := range within(c.dir, "node-*/runner/cgroups.json") {
		record, _ := os.ReadFile(path) // One that has gone names none.
		names = append(names, string(cgroupName.Find(record)))
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if slices.Contains(names, filepath.Base(path)) {
			folders = append(folders, path)
			return fs.SkipDir
		}
		return nil
	})
	return folders
}

// within returns the paths below dir that match a pattern.
func within(dir, pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(dir), pattern) // It fails only for a malformed pattern.
	for i, path := range paths {
		paths[i] = filepath.Join(dir, path)
	}
	return paths
}
