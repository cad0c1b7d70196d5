package leader

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

var errNoAnswerYet = errors.New("does not answer")

// An answer is what one address said when it was asked who leads.
type answer struct {
	from       string
	leader     string
	leadership ids.Leadership
	replicas   []string
	err        error
}

func (c *Conn) findLeader(address string) answer {
	ctx, cancel := context.WithTimeout(c.open, askTimeout)
	defer cancel()
	reply, err := plyardv1.NewClusterServiceClient(c.Replica(address)).FindLeader(ctx, &plyardv1.FindLeaderRequest{})
	a := answer{
		from:       address,
		leader:     reply.GetLeaderAddress(),
		leadership: reply.GetLeadership().ID(),
		err:        err,
	}
	for _, r := range reply.GetReplicas() {
		a.replicas = append(a.replicas, r.GetAddress())
	}
	return a
}

func (a answer) String() string {
	switch {
	case a.err != nil:
		return a.from + ": " + Describe(a.err)
	case a.leader == "":
		return a.from + ": names no leader"
	case a.leader == a.from:
		return a.from + ": says that it leads"
	default:
		return a.from + ": follows " + a.leader
	}
}

// gRPC keeps only the text of what went wrong with a connection. The first match counts.
var connectionFaults = []struct {
	text, meaning string
	credentials   bool
}{
	{"x509: certificate signed by unknown authority", "belongs to another cluster than these credentials do", true},
	{"x509: certificate has expired or is not yet valid", "has a certificate that has expired or is not valid yet: check both clocks", true},
	{"x509: certificate is valid for", "is not a ResourceManager", true},
	{"x509: certificate is not valid for any names", "is not a ResourceManager", true},
	{"remote error: tls: expired certificate", "refuses our certificate as expired or not valid yet: check both clocks, or have new credentials issued", true},
	{"remote error: tls: unknown certificate authority", "refuses our certificate as another cluster's", true},
	{"remote error: tls: bad certificate", "refuses our certificate", true},
	{"does not look like a TLS handshake", "does not speak TLS, so it is not a ResourceManager's gRPC port", false},
	{"connection refused", "connection refused", false},
	{"no such host", "no such host", false},
}

// Describe says in a few plain words why a call on [Conn.Replica] failed, to follow the replica's
// name or address and a colon.
func Describe(err error) string {
	meaning, _ := diagnose(err)
	return meaning
}

func diagnose(err error) (meaning string, credentials bool) {
	s := status.Convert(err)
	switch s.Code() {
	case codes.DeadlineExceeded:
		return errNoAnswerYet.Error(), false
	case codes.Unauthenticated, codes.PermissionDenied:
		return s.Message(), true
	case codes.Unavailable:
		for _, fault := range connectionFaults {
			if strings.Contains(s.Message(), fault.text) {
				return fault.meaning, fault.credentials
			}
		}
	default:
	}
	return s.Message(), false
}

// refusalIn returns an error if the answers show that the credentials are at fault, which waiting
// does not cure. One stranger among the addresses does not show it, as a port can change hands,
// unless no leader was ever known and nobody else is there.
func refusalIn(answers map[string]answer, knewLeader bool) error {
	refused, pending := 0, 0
	for _, a := range answers {
		if a.err == nil {
			return nil
		}
		if _, credentials := diagnose(a.err); credentials {
			refused++
		} else if errors.Is(a.err, errNoAnswerYet) {
			pending++
		}
	}
	if pending > 0 || refused == 0 || knewLeader && refused <= len(answers)/2 {
		return nil
	}
	return status.Errorf(codes.Unauthenticated, "cannot use these credentials with the cluster (%s)", list(answers))
}

func list(answers map[string]answer) string {
	if len(answers) == 0 {
		return "no replica's address is known"
	}
	var parts []string
	for _, address := range slices.Sorted(maps.Keys(answers)) {
		parts = append(parts, answers[address].String())
	}
	return strings.Join(parts, "; ")
}

// noLeader is the error of a call that stops waiting, because its context ended with cause or, if
// that is nil, because GiveUpAfter has passed.
func (c *Conn) noLeader(code codes.Code, cause, failure error) error {
	if code == codes.Canceled {
		return status.FromContextError(cause).Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	when := "in time"
	if cause == nil {
		when = fmt.Sprintf("for %s", c.config.GiveUpAfter)
	}
	if t := c.current; t != nil && failure != nil && c.answers[t.address].leader == t.address {
		return status.Errorf(code, "the leader at %s has not served the call %s: %s", t.address, when, Describe(failure))
	}
	return status.Errorf(code, "found no leader %s (%s): check that most of the replicas run and can reach each other", when, list(c.answers))
}
