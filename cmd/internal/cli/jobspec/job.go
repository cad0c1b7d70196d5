// Package jobspec holds an application as its user describes it, with files that are still on the
// user's machine: it reads the YAML description, and finds what is wrong with a job before
// anything is uploaded. It never talks to a cluster, and is not API.
package jobspec

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/archive"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// DefaultName returns the name of an application that runs program and was given none.
func DefaultName(program string) string {
	name := path.Base(program)
	return strings.ToValidUTF8(name[:min(len(name), limits.NameBytes)], "")
}

// A Job is a submission whose files have not been staged.
type Job struct {
	Submission *plyardv1.Submission
	Files      []File
	// Local is an unmanaged application's master, which runs on the user's machine in Dir.
	Local *plyardv1.Command
	Dir   string
}

// A File is a local file and its place in a container's working folder.
type File = client.LocalFile

// ParseFile reads PATH or PATH#NAME, where a relative PATH starts from dir. Either part may hold a
// # of its own: PATH is the longest reading that exists.
func ParseFile(spec, dir string, isArchive bool) (File, error) {
	at := func(name string) string {
		if dir == "" || filepath.IsAbs(name) {
			return name
		}
		// filepath.Join would resolve ".." by spelling, which is wrong below a symbolic link.
		return strings.TrimSuffix(dir, "/") + "/" + name
	}
	end := len(spec)
	for end >= 0 && !exists(at(spec[:end])) {
		end = strings.LastIndexByte(spec[:end], '#')
	}
	if end <= 0 {
		if end = strings.LastIndexByte(spec, '#'); end < 0 {
			end = len(spec)
		}
	}
	if end == 0 || end == len(spec)-1 {
		return File{}, fmt.Errorf("%.200q does not name a file: write PATH or PATH#NAME", spec)
	}
	name := filepath.Base(spec)
	if end < len(spec) {
		name = path.Clean(spec[end+1:])
	}
	return File{Path: at(spec[:end]), Name: name, Archive: isArchive}, nil
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// Validate judges the job as the cluster will, apart from its files' bytes.
func (j *Job) Validate() error {
	s := proto.CloneOf(j.Submission)
	for _, f := range j.Files {
		// Any digest of the right length gives the submission its true size.
		s.Files = append(s.Files, &plyardv1.File{Name: f.Name, Archive: f.Archive, Digest: strings.Repeat("0", 64)})
	}
	if j.Local != nil {
		if err := validate.Command(j.Local, nil); err != nil {
			return fmt.Errorf("the master: %w", err)
		}
	}
	return validate.Submission(s)
}

// CheckFiles finds a file that would be refused after others have been uploaded for nothing.
func (j *Job) CheckFiles(ctx context.Context) error {
	for _, f := range j.Files {
		if err := f.Check(); err != nil {
			return refuse(f, err)
		}
	}
	// Reading an archive is slow. Staging does it too, which for the first file is early enough.
	for i, f := range j.Files {
		if !f.Archive || i == 0 {
			continue
		}
		if err := archive.Check(ctx, f.Path, archive.Limits{}); err != nil {
			return refuse(f, err)
		}
	}
	return nil
}

func refuse(f File, err error) error {
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = onPath.Err
	}
	return fmt.Errorf("cannot stage %s: %w", f.Path, err)
}
