package ui

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/cmd/internal/overview"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func newestAttempt(app *pb.Application) *pb.Attempt {
	return app.GetAttempts()[len(app.GetAttempts())-1]
}

// trackingURL returns the page that an application's live master has registered.
func trackingURL(app *pb.Application) (*url.URL, error) {
	attempt := newestAttempt(app)
	if attempt.GetState().Ended() || attempt.GetTrackingUrl() == "" {
		return nil, status.Errorf(codes.NotFound, "%s has no running master with a page of its own", app.GetId())
	}
	target, err := url.Parse(attempt.GetTrackingUrl())
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" {
		return nil, status.Errorf(codes.PermissionDenied, "%s has registered %q, which is not an HTTP URL", app.GetId(), attempt.GetTrackingUrl())
	}
	return target, nil
}

// trackingLink returns where a browser that asked for r finds an application's own page, or nothing.
func (s *Server) trackingLink(r *http.Request, app *pb.Application) string {
	target, err := trackingURL(app)
	if err != nil {
		return ""
	}
	host := strings.Replace(r.Host, Host, s.secrets.trackingHost(ids.App(app.GetId()), target), 1)
	return (&url.URL{Scheme: "http", Host: host, Path: cmp.Or(target.Path, "/"), RawQuery: target.RawQuery, Fragment: target.Fragment}).String()
}

// locate returns an application's page, and the host to dial for it. Any user can register any URL,
// so its host only chooses among the nodes that run the application's containers. It is never resolved.
func (s *Server) locate(ctx context.Context, id ids.App) (target *url.URL, host string, err error) {
	ctx, cancel := context.WithTimeout(ctx, overview.Deadline)
	defer cancel()
	app, err := s.client.App(ctx, id)
	if err == nil {
		target, err = trackingURL(app)
	}
	if err != nil {
		return nil, "", err
	}
	named := func(name string) bool { return strings.EqualFold(name, target.Hostname()) }
	hostOf := func(address string) string { return (&url.URL{Host: address}).Hostname() }
	if name := newestAttempt(app).GetNode(); name != "" {
		node, err := s.client.Node(ctx, ids.Node(name))
		if err != nil {
			return nil, "", err
		}
		info := node.GetInfo()
		// A master may know its machine by a name that its node does not.
		names := append([]string{info.GetHost(), hostOf(newestAttempt(app).GetAddress())}, info.GetAliases()...)
		if host = hostOf(info.GetAddress()); named(host) || slices.ContainsFunc(names, named) {
			return target, host, nil
		}
	}
	containers, err := s.client.Containers(ctx, id, false)
	if err != nil {
		return nil, "", err
	}
	for _, c := range containers {
		if host = hostOf(c.GetNodeAddress()); named(host) {
			return target, host, nil
		}
	}
	return nil, "", status.Errorf(codes.PermissionDenied, "%s has registered a page on %q, where none of its containers runs, so it is not fetched", id, target.Hostname())
}

// track passes a request on to an application's own page.
func (s *Server) track(w http.ResponseWriter, r *http.Request, app ids.App) {
	target, host, err := s.locate(r.Context(), app)
	if err == nil && !same((&url.URL{Host: r.Host}).Hostname(), s.secrets.trackingHost(app, target)) {
		err = status.Errorf(codes.PermissionDenied, "the page of %s has moved: open it again from the application's page", app)
	}
	if err != nil {
		refuse(w, err)
		return
	}
	// A master that is used to YARN's proxy writes its links below this path.
	prefix := "/proxy/" + string(app)
	proxy := httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{ServerName: target.Hostname()}},
		Rewrite: func(p *httputil.ProxyRequest) {
			out := p.Out
			out.URL.Scheme, out.Host = target.Scheme, target.Host
			out.URL.Host = net.JoinHostPort(host, cmp.Or(target.Port(), map[string]string{"http": "80", "https": "443"}[target.Scheme]))
			out.URL.Path, out.URL.RawPath = strings.TrimPrefix(out.URL.Path, prefix), strings.TrimPrefix(out.URL.RawPath, prefix)
			for _, name := range []string{"Cookie", "Authorization", "Referer", "Origin", "Connection", "Upgrade"} {
				out.Header.Del(name)
			}
		},
		ModifyResponse: func(reply *http.Response) error {
			reply.Header.Del("Set-Cookie")
			reply.Header.Set("Referrer-Policy", "same-origin")
			if to, err := reply.Location(); err == nil && (to.Host == target.Host || to.Host == reply.Request.URL.Host) {
				to.Scheme, to.Host = "http", r.Host
				reply.Header.Set("Location", to.String())
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "The page of "+string(app)+" does not answer: "+err.Error(), http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(w, r)
}
