package storage_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plyard/plyard/chaos/s3test"
	"github.com/plyard/plyard/rpc/storage"
)

// firstTry has a fault answer each request the first time that it is made.
func firstTry(fault s3test.Fault) s3test.Fault {
	var seen sync.Map
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		// A listing or a read that resumes is a new request, and would never get through.
		resumed := r.URL.Query().Has("start-after") && !r.URL.Query().Has("continuation-token") ||
			r.Header.Get("Range") != "" && !strings.HasPrefix(r.Header.Get("Range"), "bytes=0-")
		if _, again := seen.LoadOrStore(r.Method+r.URL.String(), true); again || resumed {
			server.ServeHTTP(w, r)
		} else {
			fault(w, r, server)
		}
	}
}

// loseReply lets the server do the work, and hangs up.
func loseReply(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// halveReply lets the server do the work, and hangs up in the middle of the reply's body.
func halveReply(w http.ResponseWriter, r *http.Request, server http.Handler) {
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, r)
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

// failLate fails a copy or a completion as S3 may: with a status of 200.
func failLate(w http.ResponseWriter, r *http.Request, server http.Handler) {
	if r.Header.Get("X-Amz-Copy-Source") == "" && (r.Method != http.MethodPost || !r.URL.Query().Has("uploadId")) {
		server.ServeHTTP(w, r)
		return
	}
	fmt.Fprint(w, "<Error><Code>InternalError</Code><Message>Please try again.</Message></Error>")
}

func ridesOut(fault s3test.Fault) func(place, *s3test.Server) {
	return func(p place, server *s3test.Server) {
		for _, name := range []string{"a", "b/1", "b/2", "c/1", "d", "e", "f/1"} {
			p.put(name, nil)
		}
		defer server.Impose(firstTry(fault))()
		for name, size := range map[string]int{"small": 10, "large": 9 << 20} {
			p.put(name+".tmp", noise(size))
			p.must(p.Rename(p.Context(), p.at(name+".tmp"), p.at(name)))
			p.holds(name, noise(size))
		}
		if got := fmt.Sprint(p.names()); got != "[a b/ c/ d e f/ large small]" {
			p.Error(got)
		}
	}
}

var underFaults = map[string]func(place, *s3test.Server){
	"refusals are ridden out":        ridesOut(s3test.Outage),
	"lost replies are ridden out":    ridesOut(loseReply),
	"broken replies are ridden out":  ridesOut(halveReply),
	"errors with 200 are ridden out": ridesOut(failLate),
	"a read does not resume in another version": func(p place, server *s3test.Server) {
		file := p.put("file", noise(1000))
		file.Version = ""
		lift := server.Impose(halveReply)
		r, err := p.Open(p.Context(), file, 0, storage.ToEnd)
		lift()
		p.must(err)
		defer r.Close()
		p.put("file", make([]byte, 1000))
		if got, err := io.ReadAll(r); !errors.Is(err, storage.ErrChanged) {
			p.Errorf("got %d bytes and %v", len(got), err)
		}
	},
	"a copy is not pieced together from two versions": func(p place, server *s3test.Server) {
		p.put("file", noise(6<<20))
		var once sync.Once
		defer server.Impose(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.URL.Query().Get("partNumber") == "2" {
				once.Do(func() { _ = p.WriteFile(p.Context(), p.at("file"), make([]byte, 6<<20)) })
			}
			server.ServeHTTP(w, r)
		})()
		if err := p.Copy(p.Context(), p.at("file"), p.at("copy")); !errors.Is(err, storage.ErrChanged) {
			p.Errorf("got %v", err)
		}
		p.lacks("copy")
	},
	"an outage that lasts is reported, be it loud or silent": func(p place, server *s3test.Server) {
		file := p.put("file", noise(1000))
		config := server.Config
		config.Patience = 100 * time.Millisecond
		p.Client = storage.New(config)
		thaw := make(chan struct{})
		defer close(thaw)
		for _, fault := range []s3test.Fault{s3test.Outage, loseReply, func(http.ResponseWriter, *http.Request, http.Handler) { <-thaw }} {
			lift := server.Impose(fault)
			_, readErr := p.read(file, 0, storage.ToEnd)
			_, globErr := p.Glob(p.Context(), p.at("*"))
			writeErr := p.WriteFile(p.Context(), p.at("other"), nil)
			lift()
			for _, err := range []error{readErr, globErr, writeErr} {
				if !errors.Is(err, storage.ErrUnavailable) || errors.Is(err, io.EOF) {
					p.Errorf("got %v", err)
				}
			}
		}
	},
	"a part that failed fails the file": func(p place, server *s3test.Server) {
		w, err := p.Create(p.Context(), p.at("file"))
		p.must(err)
		lift := server.Impose(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.WriteHeader(http.StatusInsufficientStorage)
		})
		_, _ = w.Write(noise(9 << 20))
		lift()
		if err := w.Commit(); err == nil || !strings.Contains(err.Error(), "Insufficient Storage") {
			p.Errorf("got %v", err)
		}
		p.lacks("file")
	},
	"a cancelled listing is not taken for a whole one": func(p place, _ *s3test.Server) {
		for _, name := range []string{"1", "2", "3", "4"} {
			p.put(name, nil)
		}
		ctx, cancel := context.WithCancel(p.Context())
		defer cancel()
		var last error
		for _, last = range p.List(ctx, p.root) {
			cancel()
		}
		if !errors.Is(last, context.Canceled) {
			p.Errorf("got %v", last)
		}
	},
	"a wrong key or bucket is named, and not retried or taken for a missing file": func(p place, server *s3test.Server) {
		var seen sync.Map
		defer server.Impose(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if _, again := seen.LoadOrStore(r.Method+r.URL.String(), true); again {
				p.Errorf("%s %s was repeated", r.Method, r.URL)
			}
			server.ServeHTTP(w, r)
		})()
		config := server.Config
		config.SecretAccessKey = "wrong"
		_, keyErr := storage.New(config).Stat(p.Context(), p.at("file"))
		_, bucketErr := p.Stat(p.Context(), "s3://other/file")
		missing := slices.ContainsFunc([]error{keyErr, bucketErr}, func(err error) bool { return errors.Is(err, fs.ErrNotExist) })
		if !errors.Is(keyErr, fs.ErrPermission) || !strings.Contains(fmt.Sprint(bucketErr), "no such bucket") || missing {
			p.Errorf("got %v and %v", keyErr, bucketErr)
		}
	},
}
