package ui

import (
	"bytes"
	"context"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/overview"
	"github.com/plyard/plyard/rpc/auth"
)

// A page is what a handler has to show.
type page struct {
	template string
	// Section is the part of the navigation that it belongs to.
	Section string
	Title   string
	Body    any // whatever its template takes
	status  int // 0 means OK
}

// A frame is a page with what surrounds it.
type frame struct {
	page
	Base, Here string
	Who        auth.Identity
	// Live pages are worth asking for again.
	Live bool
}

type templates map[string]*template.Template

// parseTemplates gives each page the frame and the parts. They are embedded, so a mistake is a bug.
func parseTemplates() templates {
	shared := template.Must(template.New("frame.html").Funcs(functions()).ParseFS(files, "templates/frame.html", "templates/parts.html"))
	names, _ := fs.Glob(files, "templates/page_*.html") // The pattern is valid.
	all := templates{}
	for _, name := range names {
		all[strings.TrimSuffix(strings.TrimPrefix(path.Base(name), "page_"), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
}

func (s *Server) show(build func(context.Context, *http.Request) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), overview.Deadline)
		defer cancel()
		p, err := build(ctx, r)
		if err != nil {
			p = s.failure(r, err)
		}
		s.write(w, r, p)
	}
}

// act carries a form out, and sends the browser to the page that shows the result.
func (s *Server) act(do func(context.Context, *http.Request) (next string, err error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), overview.Deadline)
		defer cancel()
		next, err := do(ctx, r)
		if err == nil {
			http.Redirect(w, r, s.secrets.base+next, http.StatusSeeOther)
			return
		}
		refusal := errorPage(err)
		if refusal.status == http.StatusServiceUnavailable {
			refusal.Body = "No leader has answered, so this may or may not have been done. Reload to see."
		}
		r.URL.Path, r.URL.RawPath = "/"+next, "" // A reload shows what the form was about.
		s.write(w, r, refusal)
	}
}

func invalid(err error) error { return status.Error(codes.InvalidArgument, err.Error()) }

func httpStatus(err error) int {
	switch status.Code(err) {
	case codes.InvalidArgument:
		return http.StatusBadRequest
	case codes.NotFound, codes.DataLoss:
		return http.StatusNotFound
	case codes.PermissionDenied, codes.Unauthenticated:
		return http.StatusForbidden
	case codes.FailedPrecondition:
		return http.StatusConflict
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

// refuse answers in plain text, where no page is expected.
func refuse(w http.ResponseWriter, err error) {
	http.Error(w, status.Convert(err).Message(), httpStatus(err))
}

func (s *Server) failure(r *http.Request, err error) page {
	if httpStatus(err) == http.StatusServiceUnavailable {
		if cluster, ended := s.client.Status(r.Context()); ended == nil {
			return outage(&overview.Snapshot{Cluster: cluster, Err: err})
		}
	}
	return errorPage(err)
}

func errorPage(err error) page {
	code := httpStatus(err)
	return page{template: "error", Title: http.StatusText(code), Body: status.Convert(err).Message(), status: code}
}

func outage(s *overview.Snapshot) page {
	return page{template: "outage", Title: s.Verdict().Text, Body: s, status: http.StatusServiceUnavailable}
}

func (s *Server) write(w http.ResponseWriter, r *http.Request, p page) {
	query := r.URL.Query()
	query.Del("token")
	query.Del("from")
	f := frame{
		page: p, Base: s.secrets.base, Who: s.client.Identity(),
		Here: s.secrets.base + link(strings.TrimPrefix(r.URL.EscapedPath(), "/"), query),
		Live: r.Method == http.MethodGet && (p.status == 0 || p.status >= http.StatusInternalServerError),
	}
	var html bytes.Buffer
	if err := s.templates[p.template].Execute(&html, f); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(max(p.status, http.StatusOK))
	_, _ = w.Write(spellOut(html.Bytes())) // The browser has left.
}

// spellOut shows control characters, and those that reorder text, as the commands do. It is applied to
// the whole page, so that no template can forget it.
func spellOut(html []byte) []byte {
	out := make([]byte, 0, len(html))
	for len(html) > 0 {
		size := 1
		if b := html[0]; b >= ' ' && b <= '~' || b == '\n' || b == '\t' {
			out = append(out, b)
		} else {
			_, size = utf8.DecodeRune(html)
			out = append(out, render.Escape(string(html[:size]))...)
		}
		html = html[size:]
	}
	return out
}
