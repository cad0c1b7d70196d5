package auth

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/plyard/plyard/rpc/durable"
)

const (
	formatFile     = "format"
	caFile         = "ca.pem"
	certFile       = "cert.pem"
	keyFile        = "key.pem"
	nextKeyFile    = "key.next.pem"
	caKeyFile      = "ca-key.pem"
	daemonKeysFile = "daemon-keys.pem"

	format = "plyard credentials 1"
	// The format file says this during a first Save, which tells one cut short from a lost file.
	unfinished = "unfinished"

	publicMode fs.FileMode = 0o644
	secretMode fs.FileMode = 0o600
)

// Save writes the credentials into dir, which it creates if need be, as files that openssl and
// grpcurl can use: ca.pem, cert.pem and key.pem. A replica also gets ca-key.pem, and a NodeManager
// daemon-keys.pem. Only the owner can read the keys.
//
// If Save is cut short, [Load] finds what dir held before or the new credentials, never a mixture.
// Save replaces only credentials of the same cluster and role, so it cannot lose a CA's key.
func (c *Credentials) Save(dir string) error {
	steps, err := c.saveSteps(folder(dir))
	for i := 0; err == nil && i < len(steps); i++ {
		err = steps[i]()
	}
	if err != nil {
		return fmt.Errorf("save the %s: %w", c, err)
	}
	return nil
}

// saveSteps lists atomic steps, after each of which the folder is fit to load.
func (c *Credentials) saveSteps(f folder) ([]func() error, error) {
	write := func(name string, data []byte, mode fs.FileMode) func() error {
		return func() error { return durable.WriteFile(f.path(name), data, mode) }
	}
	steps := []func() error{
		func() error { return os.MkdirAll(string(f), 0o700) },
		func() error { return f.claim(c) },
		f.settle,
		write(caFile, c.CAPEM(), publicMode),
	}
	switch {
	case c.authority != nil:
		caKey, err := encodeKey(c.authority.key)
		if err != nil {
			return nil, err
		}
		steps = append(steps, write(caKeyFile, caKey, secretMode))
	case c.daemon.gossip != nil:
		steps = append(steps, write(daemonKeysFile, encodeDaemonKeys(c.daemon, c.ca), secretMode))
	case c.identity.Role.isDaemon():
		return nil, errors.New("they come from PEM and lack a daemon's other keys: copy the daemon's folder instead")
	}
	l := c.leaf.Load()
	return append(steps,
		// The new key waits beside the old one until the certificate has changed.
		write(nextKeyFile, l.keyPEM, secretMode),
		write(certFile, encodeBlock(certificateBlock, l.cert.Raw), publicMode),
		f.settle,
		write(formatFile, []byte(format+"\n"), publicMode),
	), nil
}

// Load reads the credentials that [Credentials.Save] wrote into dir, and checks that they belong
// together and have not expired. The error matches [fs.ErrNotExist] only if no Save into dir ever
// finished: a folder that lost one of its files is damaged, not new.
func Load(dir string) (*Credentials, error) {
	c, err := LoadAtAnyTime(dir)
	if err == nil {
		err = c.checkDates(folder(dir).path(certFile))
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// LoadAtAnyTime is [Load] for credentials that may have expired. No peer accepts those, but a
// replica's still hold the authority.
func LoadAtAnyTime(dir string) (*Credentials, error) {
	f := folder(dir)
	if err := f.checkFormat(); err != nil {
		return nil, err
	}
	ca, caErr := f.read(caFile)
	cert, certErr := f.read(certFile)
	key, keyErr := f.read(f.currentKeyFile())
	if err := errors.Join(caErr, certErr, keyErr); err != nil {
		return nil, err
	}
	c, err := assembleAtAnyTime(ca, cert, key)
	if err != nil {
		return nil, err
	}
	if name, ok := map[Role]string{RoleRM: caKeyFile, RoleNM: daemonKeysFile}[c.identity.Role]; ok {
		keys, err := f.read(name)
		if err == nil {
			err = c.equip(keys, keys)
		}
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

// A folder is the path of a directory of credentials.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) checkFormat() error {
	text, err := os.ReadFile(f.path(formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(f.path(keyFile)); err == nil {
			return fmt.Errorf("%s is missing, though %s is there; %s", f.path(formatFile), keyFile, wayOut)
		}
	}
	if err != nil {
		return fmt.Errorf("no credentials can be read from %s: %w", f, err)
	}
	switch found := strings.TrimSpace(string(source{text: text}.tidy())); found {
	case format:
		return nil
	case unfinished:
		return fmt.Errorf("the credentials in %s were never saved in full: %w", f, fs.ErrNotExist)
	default:
		return fmt.Errorf("%s says %.40q, and this Plyard reads only %q: run the version that wrote it, or restore the file", f.path(formatFile), found, format)
	}
}

// claim marks a new folder as unfinished, and refuses one of another cluster or role.
func (f folder) claim(c *Credentials) error {
	if err := f.checkFormat(); errors.Is(err, fs.ErrNotExist) {
		return durable.WriteFile(f.path(formatFile), []byte(unfinished+"\n"), publicMode)
	} else if err != nil {
		return err
	}
	old, err := f.read(certFile)
	if err != nil {
		return err
	}
	cert, err := old.certificate()
	if err != nil {
		return err
	}
	if cert.CheckSignatureFrom(c.ca) != nil {
		return fmt.Errorf("%s holds another cluster's credentials: move it away, or choose another folder", f)
	}
	if id, err := identityOf(cert); err != nil || id.Role != c.identity.Role {
		return fmt.Errorf("%s holds another role's credentials: move it away, or choose another folder", f)
	}
	return nil
}

// currentKeyFile names the waiting key if the certificate has changed to it, and else the usual one.
func (f folder) currentKeyFile() string {
	next, nextErr := f.read(nextKeyFile)
	file, _ := f.read(certFile) // an unread file is empty, and so fails to parse
	cert, certErr := file.certificate()
	if nextErr != nil || certErr != nil {
		return keyFile
	}
	if _, err := next.keyOf(cert, file.name); err != nil {
		return keyFile
	}
	return nextKeyFile
}

// settle gives the certificate's key its usual name.
func (f folder) settle() error {
	if f.currentKeyFile() == keyFile {
		return nil
	}
	if err := os.Rename(f.path(nextKeyFile), f.path(keyFile)); err != nil {
		return err
	}
	return durable.Sync(string(f))
}

func (f folder) read(name string) (source, error) {
	text, err := os.ReadFile(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return source{}, fmt.Errorf("%s is missing; %s", f.path(name), wayOut)
	} else if err != nil {
		return source{}, fmt.Errorf("read credentials: %w", err)
	}
	return source{name: f.path(name), text: text}, nil
}
