// Package input finds a MapReduce job's files, cuts them into splits, and reads a split's lines. It
// is not API.
package input

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/storage"
)

const (
	defaultSplitBytes = 64 << 20
	// deepest stops a walk that a symbolic link leads in a circle.
	deepest = 32
)

// A Plan is a job's input as it was when the job began. Its JSON is a stored format.
type Plan struct {
	Files      []File `json:"files"`
	SplitBytes int64  `json:"splitBytes"`
	// Bounds are, for a sort, the least line of each partition but the first.
	Bounds [][]byte `json:"bounds,omitempty"`
}

// A File is one version of a file. An empty one stands for an input that has no text at all.
type File struct {
	Path    Path       `json:"path"`
	Size    int64      `json:"size"`
	Version string     `json:"version,omitempty"`
	Nodes   []ids.Node `json:"nodes,omitempty"`
}

// A Path may hold any bytes, which a JSON string may not.
type Path string

// MarshalText quotes the path as Go does.
func (p Path) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(p)), nil }

// UnmarshalText undoes MarshalText.
func (p *Path) UnmarshalText(text []byte) error {
	path, err := strconv.Unquote(string(text))
	*p = Path(path)
	return err
}

func (f *File) compressed() bool { return strings.EqualFold(filepath.Ext(string(f.Path)), ".gz") }

// A Split is the lines of a file that begin within a range of its bytes.
type Split struct {
	File   *File
	Offset int64
	Length int64
}

func (s Split) String() string {
	if s.Length == s.File.Size {
		return string(s.File.Path)
	}
	return fmt.Sprintf("%s, bytes %d to %d", s.File.Path, s.Offset, s.Offset+s.Length)
}

// Survey lists a job's input. The same files always give the same plan.
func Survey(ctx context.Context, store *storage.Client, job *plyardv1.MapReduceJob) (*Plan, error) {
	p := &Plan{SplitBytes: cmp.Or(job.GetSplitBytes(), defaultSplitBytes)}
	for _, in := range job.GetInputs() {
		matches, err := store.Glob(ctx, in.GetPath())
		if err != nil {
			return nil, err
		}
		if len(matches) == 0 {
			return nil, fmt.Errorf("the input %s does not exist, and matches no file", in.GetPath())
		}
		var nodes []ids.Node
		for _, name := range in.GetNodes() {
			node, _ := ids.ParseName[ids.Node](name) // It has been validated.
			nodes = append(nodes, node)
		}
		for _, match := range matches {
			if hiddenFrom(in.GetPath(), match.Path) {
				continue
			}
			if err := p.add(ctx, store, match, nodes, 0); err != nil {
				return nil, err
			}
		}
	}
	// Without reducers the maps write the parts, and whatever reads an output counts on at least one.
	if len(p.Files) == 0 && job.Reducers != nil && job.GetReducers() == 0 {
		p.Files = []File{{Path: Path(job.GetInputs()[0].GetPath())}}
	}
	for job.GetSplitBytes() == 0 && p.count() > limits.Maps {
		p.SplitBytes *= 2
	}
	if err := limits.Check("the maps of a job", p.count(), limits.Maps); err != nil {
		return nil, fmt.Errorf("%w: choose larger splits", err)
	}
	return p, nil
}

// hidden is Hadoop's rule, under which one job's output is the next one's input.
func hidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// hiddenFrom reports whether a part of a match is hidden, and was asked for by no more than a wildcard.
func hiddenFrom(pattern, match string) bool {
	asked, found := strings.Split(filepath.Clean(pattern), "/"), strings.Split(filepath.Clean(match), "/")
	for i := 1; i <= min(len(asked), len(found)); i++ {
		if hidden(found[len(found)-i]) && !hidden(asked[len(asked)-i]) {
			return true
		}
	}
	return false
}

func (p *Plan) add(ctx context.Context, store *storage.Client, found storage.Info, nodes []ids.Node, depth int) error {
	if !found.Folder && found.Version == "" { // A link to nowhere, which would pass for an empty file.
		if _, err := store.Stat(ctx, found.Path); err != nil {
			return fmt.Errorf("the input has a link that leads nowhere: %w", err)
		}
	}
	if !found.Folder {
		return p.addFile(found, nodes)
	}
	if depth == deepest {
		return fmt.Errorf("%s lies %d folders deep in the input: does a link lead in a circle?", found.Path, deepest)
	}
	var entries []storage.Info
	for entry, err := range store.List(ctx, found.Path) {
		if err := cmp.Or(err, tooMany(len(entries))); err != nil {
			return err
		}
		if !hidden(entry.Name()) {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b storage.Info) int { return strings.Compare(a.Path, b.Path) })
	for _, entry := range entries {
		if err := p.add(ctx, store, entry, nodes, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) addFile(found storage.Info, nodes []ids.Node) error {
	file := File{Path: Path(found.Path), Size: found.Size, Version: found.Version, Nodes: nodes}
	// Each container has its own copy of a staged file, and each node may have one of a file that it holds.
	if !storage.IsS3(found.Path) && (!filepath.IsAbs(found.Path) || len(nodes) > 0) {
		file.Version = ""
	}
	if file.Size > 0 {
		p.Files = append(p.Files, file)
	}
	return tooMany(len(p.Files))
}

func tooMany(files int) error {
	if files > limits.Maps {
		return fmt.Errorf("the input has more files than the limit on the maps of a job, which is %d: join small files", limits.Maps)
	}
	return nil
}

func (p *Plan) stride(f *File) int64 {
	if f.compressed() || f.Size == 0 {
		return max(f.Size, 1)
	}
	return min(p.SplitBytes, f.Size)
}

func (p *Plan) count() (splits int64) {
	for i := range p.Files {
		splits += max(p.Files[i].Size-1, 0)/p.stride(&p.Files[i]) + 1
	}
	return splits
}

// Splits returns one split for each map.
func (p *Plan) Splits() []Split {
	splits := make([]Split, 0, p.count())
	for i := range p.Files {
		f := &p.Files[i]
		for offset := int64(0); offset < max(f.Size, 1); offset += p.stride(f) {
			splits = append(splits, Split{f, offset, min(p.stride(f), f.Size-offset)})
		}
	}
	return splits
}
