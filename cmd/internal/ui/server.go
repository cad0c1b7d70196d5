// Package ui serves a cluster's web page on the user's own machine, with the user's own credentials.
// It reaches the cluster only through rpc/client, with calls whose answers do not grow with it.
//
// Every page is drawn here, whole. The one script asks for the same page again and patches the
// difference in, so there is no second way to show anything. It is not API.
package ui

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/cmd/internal/overview"
	"github.com/plyard/plyard/rpc/client"
)

//go:embed templates static
var files embed.FS

// A Server is the page, and the applications' own pages beside it.
type Server struct {
	client    *client.Client
	source    overview.Source
	secrets   secrets
	templates templates
	pages     http.Handler
}

// New returns a server with new secrets. The client should give up after [overview.Patience].
func New(c *client.Client) *Server {
	s := &Server{client: c, source: overview.Source{Client: c}, secrets: newSecrets(), templates: parseTemplates()}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.show(s.overview))
	mux.Handle("GET /queues", s.show(s.queues))
	mux.Handle("GET /apps", s.show(s.apps))
	mux.Handle("GET /apps/{id}", s.show(s.app))
	mux.Handle("POST /apps/{id}/kill", s.act(s.kill))
	mux.Handle("GET /logs/{id}/{stream}", s.show(s.log))
	mux.HandleFunc("GET /logs/{id}/{stream}/download", s.downloadLog)
	mux.Handle("GET /nodes", s.show(s.nodes))
	mux.Handle("GET /nodes/{name}", s.show(s.node))
	mux.Handle("POST /nodes/{name}/drain", s.act(s.drain))
	mux.Handle("POST /nodes/{name}/undrain", s.act(s.undrain))
	mux.Handle("GET /", s.show(func(context.Context, *http.Request) (page, error) {
		return page{}, status.Error(codes.NotFound, "there is no such page")
	}))
	static, _ := fs.Sub(files, "static") // The name is valid.
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "private, max-age=86400") // Its path is new with each server.
		http.ServeFileFS(w, r, static, r.PathValue("file"))
	})
	s.pages = mux
	return s
}

// URL returns the secret address that opens the page.
func (s *Server) URL(listener net.Addr) string {
	return "http://" + listener.String() + "/?token=" + s.secrets.token
}

// Serve serves until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return ctx }}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Serve tells.
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
