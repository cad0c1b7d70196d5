// Package auth says who a caller is, and whether its role may call a method.
//
// A cluster has one [Authority]. It issues [Credentials] to daemons and people, who prove them by
// mutual TLS, and signs tokens for masters and tasks, which hold no certificate. A [Guard] turns
// either proof into an [Identity] and holds it against a [Policy]. There is no insecure mode.
//
// The package knows nothing of the cluster's state. Who is revoked, whether a user owns an
// application, and whether a token's attempt and epoch are still current, is for the server to say.
package auth

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strconv"

	"github.com/plyard/plyard/rpc/ids"
)

// A Role is a kind of caller.
type Role string

// Roles that a certificate proves.
const (
	RoleRM    Role = "rm"    // a ResourceManager replica
	RoleNM    Role = "nm"    // a NodeManager
	RoleAdmin Role = "admin" // a person who operates the cluster
	RoleUser  Role = "user"  // a person who runs applications
)

// Roles that a token proves.
const (
	RoleMaster Role = "master" // the ApplicationMaster of one attempt
	RoleTask   Role = "task"   // a task that one attempt started
	RoleJoiner Role = "joiner" // the holder of a [JoinToken]
)

func (r Role) isDaemon() bool       { return r == RoleRM || r == RoleNM }
func (r Role) hasCertificate() bool { return r.isDaemon() || r == RoleAdmin || r == RoleUser }
func (r Role) hasToken() bool       { return r == RoleMaster || r == RoleTask }

// A TLS handshake carries the whole certificate, so its size has a bound.
const maxGroups = 64

var oidOrganization = asn1.ObjectIdentifier{2, 5, 4, 10}

// An Identity is who a certificate or a token says its holder is.
type Identity struct {
	Role   Role
	Name   string   // of the replica, node or user; for a joiner, the role that it may take; else empty
	Groups []string // a person's, the primary one first; for a simulated node, those that share its connection
	// Generation tells a certificate or join token from those that were revoked before it was issued.
	Generation uint64

	Attempt ids.Attempt // only for a master or task
	Epoch   uint64      // likewise: the cluster's epoch when it was signed
}

// String returns the role and the name or attempt, such as "nm node-1".
func (id Identity) String() string {
	if id.Role.hasToken() {
		return fmt.Sprintf("%s %s", id.Role, id.Attempt)
	}
	return fmt.Sprintf("%s %s", id.Role, id.Name)
}

// Certifiable reports why a certificate cannot carry the identity, if it cannot.
func (id Identity) Certifiable() error {
	if !id.Role.hasCertificate() {
		return fmt.Errorf("%.80q is not a role that a certificate can have: use rm, nm, admin or user", id.Role)
	}
	if id.Attempt != "" || id.Epoch != 0 {
		return fmt.Errorf("a certificate for role %s cannot name an attempt or an epoch: only a token does", id.Role)
	}
	if _, err := ids.ParseName[ids.User](id.Name); err != nil {
		return err
	}
	if len(id.Groups) > maxGroups {
		return fmt.Errorf("%d groups are past the limit of %d groups in a certificate", len(id.Groups), maxGroups)
	}
	for _, group := range id.Groups {
		if _, err := ids.ParseName[ids.User](group); err != nil {
			return fmt.Errorf("group %w", err)
		}
	}
	return nil
}

// subject spells the identity in the fields that openssl prints: CN, OU, one O for each group and,
// after the first generation, serialNumber.
func (id Identity) subject() pkix.Name {
	name := pkix.Name{CommonName: id.Name, OrganizationalUnit: []string{string(id.Role)}}
	for _, group := range id.Groups {
		// The values of Name.Organization would be stored as a set, which has no first.
		name.ExtraNames = append(name.ExtraNames, pkix.AttributeTypeAndValue{Type: oidOrganization, Value: group})
	}
	if id.Generation > 0 {
		name.SerialNumber = strconv.FormatUint(id.Generation, 10)
	}
	return name
}

// identityOf reads a certificate's subject. It does not check who signed the certificate.
func identityOf(cert *x509.Certificate) (Identity, error) {
	roles := cert.Subject.OrganizationalUnit
	if len(roles) != 1 {
		return Identity{}, fmt.Errorf("the certificate of %.80q names %d roles, not one", cert.Subject.CommonName, len(roles))
	}
	id := Identity{Role: Role(roles[0]), Name: cert.Subject.CommonName, Groups: slices.Clip(cert.Subject.Organization)}
	if distinct := DistinctGroups(id.Groups); len(distinct) < len(id.Groups) { // Otherwise all of a connection's calls share the list.
		id.Groups = distinct
	}
	var err error
	if id.Generation, err = strconv.ParseUint(cmp.Or(cert.Subject.SerialNumber, "0"), 10, 64); err != nil {
		return Identity{}, fmt.Errorf("the certificate of %.80q has no number for its generation", id.Name)
	}
	if err := id.Certifiable(); err != nil {
		return Identity{}, err
	}
	return id, nil
}

// DistinctGroups returns groups as a certificate carries them: in their order, and each once.
func DistinctGroups(groups []string) (distinct []string) {
	for _, group := range groups {
		if !slices.Contains(distinct, group) {
			distinct = append(distinct, group)
		}
	}
	return distinct
}
