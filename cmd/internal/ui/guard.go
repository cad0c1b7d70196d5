package ui

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"

	"github.com/plyard/plyard/rpc/ids"
)

// Host is the only address on which the page may listen, and the only name that it answers to. A name
// of an attacker's that resolves to it is refused.
const Host = "127.0.0.1"

const (
	cookieName = "plyard"
	// Browsers resolve every name below localhost to this machine, and keep the names' cookies apart.
	trackingDomain = ".localhost"
	contentPolicy  = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
)

type secrets struct {
	token string
	// base is the path of all pages. A browser sends a cookie to every port of its host, but only with
	// its path, which another server on this machine cannot guess.
	base string
}

func newSecrets() secrets {
	return secrets{token: rand.Text(), base: "/" + strings.ToLower(rand.Text()[:12]) + "/"}
}

func same(given, secret string) bool { return hmac.Equal([]byte(given), []byte(secret)) }

func (s secrets) key(to string) string {
	mac := hmac.New(sha256.New, []byte(s.token))
	mac.Write([]byte(to))
	return hex.EncodeToString(mac.Sum(nil)[:12])
}

// trackingHost names the origin of an application's own page. The name is its key, and opens nothing else.
// It changes with the target, or a script of the first that a master registers could read the next.
func (s secrets) trackingHost(app ids.App, target *url.URL) string {
	return s.key(string(app)) + s.key(target.Scheme+"://"+target.Host) + "." + strings.ReplaceAll(string(app), "_", "-") + trackingDomain
}

// trackedApp returns the application of which this is, or once was, a trackingHost.
func (s secrets) trackedApp(host string) (ids.App, bool) {
	keys, name, _ := strings.Cut(strings.TrimSuffix(host, trackingDomain), ".")
	app, err := ids.ParseApp(strings.ReplaceAll(name, "-", "_"))
	return app, err == nil && same(keys[:len(keys)/2], s.key(string(app)))
}

// ServeHTTP lets a request through to a page or to an application's own page, or refuses it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	forbid := func(why string) { http.Error(w, why, http.StatusForbidden) }
	host, origin := (&url.URL{Host: r.Host}).Hostname(), r.Header.Get("Origin")
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	if origin != "http://"+r.Host && (origin != "" || !reads) {
		forbid("This request does not come from the page itself.")
		return
	}
	if app, ok := s.secrets.trackedApp(host); ok && reads {
		s.track(w, r, app)
		return
	} else if ok {
		forbid("An application's own page can only be read here.")
		return
	}

	for name, value := range map[string]string{
		"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
		"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	cookie, _ := r.Cookie(cookieName) // It is nil if there is none.
	switch site := r.Header.Get("Sec-Fetch-Site"); {
	case host != Host:
		forbid("This page answers only to " + Host + `. Open the URL that "plyard ui" printed.`)
	case reads && r.URL.Path == "/" && same(r.URL.Query().Get("token"), s.secrets.token):
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: s.secrets.token, Path: s.secrets.base, HttpOnly: true, SameSite: http.SameSiteStrictMode})
		s.pages.ServeHTTP(w, r)
	case site != "" && site != "none" && site != "same-origin":
		forbid("This request does not come from the page itself.")
	case cookie == nil || !same(cookie.Value, s.secrets.token) || !strings.HasPrefix(r.URL.Path, s.secrets.base):
		forbid(`This needs the token. Open the whole URL that "plyard ui" printed.`)
	default:
		http.StripPrefix(strings.TrimSuffix(s.secrets.base, "/"), s.pages).ServeHTTP(w, r)
	}
}
