package auth

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	certificateBlock = "CERTIFICATE"
	keyBlock         = "PRIVATE KEY"
	daemonKeysBlock  = "PLYARD DAEMON KEYS"

	wayOut = "restore the original, or have new credentials issued"
)

// A source is text with the name that errors give it. Errors never quote the text: it may be a key.
type source struct {
	name string
	text []byte
}

// tidy undoes what editors and pasting do to text, so that only lines with content are left.
func (s source) tidy() []byte {
	// The decoder replaces what it cannot read, and whoever parses the result refuses that.
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), s.text)
	var tidy []byte
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			tidy = append(append(tidy, line...), '\n')
		}
	}
	return tidy
}

// block returns the bytes of the source's one PEM block.
func (s source) block(kind string) ([]byte, error) {
	text := s.tidy()
	if len(text) == 0 {
		return nil, fmt.Errorf("%s is empty; %s", s.name, wayOut)
	}
	block, rest := pem.Decode(text)
	if block == nil {
		return nil, s.damaged("it has no whole PEM block of type " + kind)
	}
	if block.Type != kind {
		return nil, fmt.Errorf("%s holds a PEM block of type %.40q, not %q; %s", s.name, block.Type, kind, wayOut)
	}
	if second, _ := pem.Decode(rest); second != nil {
		return nil, fmt.Errorf("%s holds more than one PEM block: keep only the right %s", s.name, kind)
	}
	return block.Bytes, nil
}

func (s source) damaged(reason string) error {
	return fmt.Errorf("%s is damaged: %s; %s", s.name, reason, wayOut)
}

func (s source) certificate() (*x509.Certificate, error) {
	der, err := s.block(certificateBlock)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, s.damaged(err.Error())
	}
	return cert, nil
}

func (s source) caCertificate() (*x509.Certificate, error) {
	ca, err := s.certificate()
	if err != nil {
		return nil, err
	}
	if !ca.IsCA {
		return nil, fmt.Errorf("%s belongs to %.80q, which is no certificate authority: use the cluster's ca.pem", s.name, ca.Subject.CommonName)
	}
	if ca.CheckSignatureFrom(ca) != nil {
		return nil, s.damaged("its signature is wrong")
	}
	return ca, nil
}

// keyOf reads the private key that belongs to cert.
func (s source) keyOf(cert *x509.Certificate, certName string) (*ecdsa.PrivateKey, error) {
	der, err := s.block(keyBlock)
	if err != nil {
		return nil, err
	}
	parsed, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		return nil, s.damaged("it is not a PKCS #8 key")
	}
	key, ok := parsed.(*ecdsa.PrivateKey)
	if !ok || !key.PublicKey.Equal(cert.PublicKey) {
		return nil, fmt.Errorf("%s does not belong to %s; %s", s.name, certName, wayOut)
	}
	return key, nil
}

// daemonKeys reads what encodeDaemonKeys wrote for the same CA.
func (s source) daemonKeys(ca *x509.Certificate) (daemonKeys, error) {
	data, err := s.block(daemonKeysBlock)
	if err != nil {
		return daemonKeys{}, err
	}
	keys := data[:max(0, len(data)-sha256.Size)]
	if len(keys) <= gossipKeySize || !bytes.Equal(data, withChecksum(keys, ca)) {
		return daemonKeys{}, fmt.Errorf("%s is damaged, or belongs to another cluster; %s", s.name, wayOut)
	}
	return daemonKeys{gossip: keys[:gossipKeySize], token: keys[gossipKeySize:]}, nil
}

func encodeDaemonKeys(keys daemonKeys, ca *x509.Certificate) []byte {
	return encodeBlock(daemonKeysBlock, withChecksum(slices.Concat(keys.gossip, []byte(keys.token)), ca))
}

// withChecksum ties raw keys to their cluster. Any 32 bytes look like a key, and a wrong one would
// show only as a node that hears no gossip.
func withChecksum(keys []byte, ca *x509.Certificate) []byte {
	sum := sha256.Sum256(slices.Concat(keys, ca.RawSubjectPublicKeyInfo))
	return slices.Concat(keys, sum[:])
}

func encodeKey(key *ecdsa.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encode a private key: %w", err)
	}
	return encodeBlock(keyBlock, der), nil
}

func encodeBlock(kind string, data []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data})
}
