// Package fetcher reads Hadoop's local resources where they are staged. A NodeManager opens none of
// them itself: it starts this program under an account that may, and takes what that prints. It is not API.
package fetcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
)

// Command is the word after "plyard" that leads to Main.
const Command = "hadoop-fetch"

// A File is a resource as one account has found it.
type File struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"` // in Unix seconds
	// Version differs for another file at the same path, even if that has been given the same time.
	Version string `json:"version"`
	// Problem is why the account cannot read it. The rest is then empty.
	Problem string `json:"problem"`
}

// A request asks for a File for each URL or, if it has one, for the bytes of that at the only URL.
type request struct {
	URLs []*hd.Url `json:"urls"`
	Read *File     `json:"read"`
}

// Main answers one request on its standard input.
func Main() error {
	var r request
	if err := json.NewDecoder(os.Stdin).Decode(&r); err != nil || r.Read != nil && len(r.URLs) != 1 {
		return errors.New("only a NodeManager gives this command")
	}
	if r.Read != nil {
		return send(os.Stdout, r.URLs[0], *r.Read)
	}
	for _, url := range r.URLs {
		if err := json.NewEncoder(os.Stdout).Encode(look(url)); err != nil {
			return err
		}
	}
	return nil
}

func look(url *hd.Url) File {
	content, file, err := openPlain(url)
	if err == nil {
		defer content.Close()
		_, err = io.CopyN(io.Discard, content, min(file.Size, 1)) // HDFS checks the right to read only now.
	}
	switch {
	case err == nil:
		return file
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%w; stage it in a folder that every node sees", err)
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("%w; the container runs as %s: let that account read it, or start the nodes with --run-as-submitter", err, os.Getenv("USER"))
	}
	return File{Problem: fmt.Sprintf("%.1000s", err)}
}

func send(w io.Writer, url *hd.Url, want File) error {
	content, file, err := openPlain(url)
	if err != nil {
		return err
	}
	defer content.Close()
	if file == want {
		if _, err := io.CopyN(w, content, want.Size); err != nil {
			return err
		}
	}
	if file != want || look(url) != want {
		return fmt.Errorf("%s has changed while it was fetched", url.GetPath())
	}
	return nil
}

func openPlain(url *hd.Url) (io.ReadCloser, File, error) {
	content, info, version, err := open(url)
	if err != nil {
		return nil, File{}, err
	}
	if !info.Mode().IsRegular() {
		return nil, File{}, errors.Join(fmt.Errorf("%s is not a plain file: send a folder as an archive", url.GetPath()), content.Close())
	}
	return content, File{Size: info.Size(), Modified: info.ModTime().Unix(), Version: version}, nil
}
