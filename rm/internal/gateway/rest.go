package gateway

import (
	"crypto/hmac"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/nm/hadoop"
	"github.com/plyard/plyard/nm/hadoop/ipc"
)

const (
	restRoot         = "/ws/v1/cluster"
	restRequestBytes = 16 << 10
)

// An object is a piece of a JSON reply. Its fields have YARN's names.
type object map[string]any

type route func(*person, *http.Request) (object, error)

// RESTServer returns a server of those of YARN's routes that monitoring tools use.
func (g *Gateway) RESTServer() *http.Server {
	mux := http.NewServeMux()
	for path, answer := range map[string]route{
		"":                        (*person).restInfo,
		"/info":                   (*person).restInfo,
		"/metrics":                (*person).restMetrics,
		"/scheduler":              (*person).restScheduler,
		"/nodes":                  (*person).restNodes,
		"/nodes/{node}":           (*person).restNode,
		"/apps":                   (*person).restApps,
		"/apps/{app}":             (*person).restApp,
		"/apps/{app}/appattempts": (*person).restAttempts,
		"/apps/{app}/state":       (*person).restState,
	} {
		mux.Handle("GET "+restRoot+path, g.handler(answer))
		mux.Handle("GET "+restRoot+path+"/{$}", g.handler(answer))
	}
	mux.Handle("PUT "+restRoot+"/apps/{app}/state", g.handler((*person).restKill))
	mux.Handle("/", g.handler(func(_ *person, r *http.Request) (object, error) {
		return nil, status.Errorf(codes.NotFound, "%s %.200q is not supported by Plyard", r.Method, r.URL.Path)
	}))
	return &http.Server{
		Handler: http.MaxBytesHandler(mux, restRequestBytes), MaxHeaderBytes: restRequestBytes,
		ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute,
	}
}

func (g *Gateway) handler(answer route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var reply object
		p, err := g.bearer(r)
		if err == nil {
			defer p.cluster.Close()
			reply, err = answer(p, r)
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			e, code := ipc.ExceptionOf(err), httpStatus(err)
			if code == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", `Basic realm="Plyard"`)
			}
			w.WriteHeader(code)
			reply = object{"RemoteException": object{"exception": e.Class[strings.LastIndex(string(e.Class), ".")+1:], "message": e.Message, "javaClassName": e.Class}}
		}
		_ = json.NewEncoder(w).Encode(reply) // Only a caller who has gone makes this fail.
	}
}

// bearer takes the token as a password too, since many tools can send nothing else.
func (g *Gateway) bearer(r *http.Request) (*person, error) {
	_, token, given := r.BasicAuth()
	if !given {
		_, token, given = strings.Cut(r.Header.Get("Authorization"), " ")
	}
	if !given {
		return nil, ipc.BadToken.Errorf(`Plyard takes no user name on trust: send PLYARD_HADOOP_TOKEN from "plyard hadoop env", as a bearer token or a password`)
	}
	identifier, password := hadoop.ParseBearer(token)
	if !hmac.Equal(password, g.userPassword(identifier)) {
		return nil, ipc.ErrForged
	}
	return g.newPerson(identifier)
}

func httpStatus(err error) int {
	switch class, code := ipc.ExceptionOf(err).Class, status.Code(err); {
	case class == ipc.BadToken:
		return http.StatusUnauthorized
	case class == ipc.Denied:
		return http.StatusForbidden
	case class == ipc.Standby:
		return http.StatusServiceUnavailable
	case code == codes.NotFound:
		return http.StatusNotFound
	case code == codes.Internal:
		return http.StatusInternalServerError
	case errors.As(err, new(*http.MaxBytesError)):
		return http.StatusRequestEntityTooLarge
	default:
		return http.StatusBadRequest
	}
}

// listed returns the items of a query's parameter, which may be repeated or hold several.
func listed(r *http.Request, names ...string) (items []string) {
	for _, name := range names {
		for item := range strings.SplitSeq(strings.Join(r.URL.Query()[name], ","), ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

// list wraps items as YARN does, which has null for none.
func list(outer, inner string, items []object) object {
	if len(items) == 0 {
		return object{outer: nil}
	}
	return object{outer: object{inner: items}}
}

// bare returns the name of an enum's value without its type.
func bare(value interface{ String() string }) string {
	name := value.String()
	return strings.Replace(name[strings.LastIndex(name, "_")+1:], "UNSPECIFIED", "UNDEFINED", 1)
}
