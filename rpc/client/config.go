package client

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/durable"
	"github.com/plyard/plyard/rpc/limits"
)

const (
	configVersion = 1
	configName    = "client.yaml"
	envConfig     = "PLYARD_CONFIG"
)

// A Config is the content of a client.yaml: where a cluster is, and who its user is. It holds a
// private key.
type Config struct {
	// Replicas holds HOST:PORT of any of the replicas. One that runs is enough to find the rest.
	Replicas []string `yaml:"replicas"`
	// CA is the cluster's CA certificate, in PEM.
	CA string `yaml:"ca"`
	// Cert is the user's certificate, in PEM.
	Cert string `yaml:"cert"`
	// Key is the user's private key, in PEM.
	Key string `yaml:"key"`
}

// NewConfig returns the configuration with which the holder of creds reaches these replicas.
func NewConfig(replicas []string, creds *auth.Credentials) *Config {
	return &Config{
		Replicas: slices.Clone(replicas),
		CA:       string(creds.CAPEM()),
		Cert:     string(creds.CertPEM()),
		Key:      string(creds.KeyPEM()),
	}
}

// String keeps the key out of anything that prints the configuration.
func (c Config) String() string { return "client configuration for " + strings.Join(c.Replicas, ", ") }

// Save writes the configuration to path, whole or not at all, for its owner's eyes only.
func (c *Config) Save(path string) error {
	text, err := yaml.Marshal(struct {
		Version int `yaml:"version"`
		Config  `yaml:",inline"`
	}{configVersion, *c})
	if err == nil {
		err = durable.WriteFile(path, text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("save the client configuration %s: %w", path, err)
	}
	return nil
}

// LoadConfig reads and checks a configuration file. It refuses a key that it does not know; the
// letter case of keys, line endings, a byte-order mark and stray spaces make no difference.
func LoadConfig(path string) (*Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the client configuration: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, limits.ConfigBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the client configuration: %w", err)
	}
	config, err := parseConfig(text)
	if err == nil {
		_, err = config.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func parseConfig(text []byte) (*Config, error) {
	if err := limits.Check("the bytes of a configuration file", len(text), limits.ConfigBytes); err != nil {
		return nil, err
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the file is empty: it needs replicas, ca, cert and key")
	case err != nil:
		return nil, fmt.Errorf("%w: look for a tab, a no-break space, a ``` fence or a line that lost its indent", err)
	case document.Content[0].Kind != yaml.MappingNode:
		return nil, errors.New("this is no client configuration, which has the keys replicas, ca, cert and key")
	}
	if err := decoder.Decode(&second); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if err == nil && second.Content[0].ShortTag() != "!!null" {
		return nil, fmt.Errorf("line %d: a second YAML document begins: keep one cluster in each file", second.Line)
	}

	var config Config
	seen := map[string]bool{}
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		key := strings.ToLower(strings.TrimSpace(pair[0].Value))
		if seen[key] {
			return nil, fmt.Errorf("line %d: %s is given twice", pair[0].Line, key)
		}
		seen[key] = true
		if err := config.set(key, pair[1]); err != nil {
			return nil, fmt.Errorf("line %d: %w", pair[0].Line, err)
		}
	}
	return &config, nil
}

// set quotes no value in its errors, as one may be the key.
func (c *Config) set(key string, value *yaml.Node) error {
	pems := map[string]*string{"ca": &c.CA, "cert": &c.Cert, "key": &c.Key}
	switch {
	case pems[key] != nil:
		if value.Decode(pems[key]) != nil {
			return fmt.Errorf("%s must be PEM text, indented below %q", key, key+": |")
		}
	case key == "replicas":
		list := []string{value.Value}
		if value.Kind != yaml.ScalarNode && value.Decode(&list) != nil {
			return errors.New("replicas must be a list of HOST:PORT")
		}
		c.Replicas = strings.FieldsFunc(strings.Join(list, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	case key == "version":
		if strings.TrimSpace(value.Value) != strconv.Itoa(configVersion) {
			return fmt.Errorf("version must be %d, the only format that this release reads: for a later one, use the release that wrote the file", configVersion)
		}
	default:
		return fmt.Errorf("unknown key %.20q: the keys are replicas, ca, cert, key and version", key)
	}
	return nil
}

func (c *Config) check() (*auth.Credentials, error) {
	if len(c.Replicas) == 0 {
		return nil, errors.New("no replicas are listed: give the HOST:PORT of at least one")
	}
	for _, address := range c.Replicas {
		host, port, _ := net.SplitHostPort(address)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" || strings.Contains(host, "/") {
			return nil, fmt.Errorf("the replica %.80q is not of the form HOST:PORT", address)
		}
	}
	return auth.FromPEM([]byte(c.CA), []byte(c.Cert), []byte(c.Key))
}

// FindConfig returns the path of the configuration to use: flag unless it is empty, else the value
// of PLYARD_CONFIG, else plyard/client.yaml in the user's configuration folder, else the client.yaml
// of the default development cluster. A file that was named and is missing is an error, never a
// reason to use another cluster.
func FindConfig(flag string) (path string, err error) {
	if flag != "" {
		return named(flag, "")
	}
	if path := os.Getenv(envConfig); path != "" {
		return named(path, ", which "+envConfig+" names,")
	}
	var places []string
	if dir, err := os.UserConfigDir(); err == nil {
		places = append(places, filepath.Join(dir, "plyard", configName))
	}
	if dir, err := DefaultDevDir(); err == nil {
		places = append(places, filepath.Join(dir, configName))
	}
	for _, path := range places {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path, nil
		}
	}
	where := ""
	if len(places) > 0 {
		where = " at " + strings.Join(places, " or ")
	}
	return "", fmt.Errorf("found no client configuration%s: name one with --config or %s, or start a cluster with \"plyard dev up\"", where, envConfig)
}

func named(path, by string) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the client configuration %s%s does not exist", path, by)
	}
	return path, nil
}

// DefaultDevDir returns the folder of the default development cluster: plyard/dev in
// XDG_STATE_HOME, which is ~/.local/state unless set.
func DefaultDevDir() (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("find the default development cluster: %w", err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "plyard", "dev"), nil
}
