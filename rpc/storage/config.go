package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gopkg.in/ini.v1"
)

// DefaultPatience is how long an outage is ridden out unless a Config says otherwise.
const DefaultPatience = 2 * time.Minute

// Config says how to reach S3.
type Config struct {
	// Endpoint is the server's URL, such as https://s3.eu-west-1.amazonaws.com. It has no default.
	Endpoint string
	// Region may be empty, and then the server is asked.
	Region string
	Keys
	// Patience is how long one step may keep failing before it is given up.
	Patience time.Duration
}

// Keys sign requests. With none, requests are anonymous.
type Keys struct {
	AccessKeyID     string
	SecretAccessKey string
	SessionToken    string
}

// Format keeps the secrets out of logs and errors.
func (k Keys) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "access key %q", k.AccessKeyID) }

// FromEnv reads AWS's usual variables: AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL, AWS_REGION or
// AWS_DEFAULT_REGION, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN. With no keys
// among them it reads the profile AWS_PROFILE of AWS_SHARED_CREDENTIALS_FILE or ~/.aws/credentials.
func FromEnv(getenv func(string) string) (config Config, err error) {
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	config = Config{
		Endpoint: cmp.Or(get("AWS_ENDPOINT_URL_S3"), get("AWS_ENDPOINT_URL")),
		Region:   cmp.Or(get("AWS_REGION"), get("AWS_DEFAULT_REGION")),
		Keys:     Keys{get("AWS_ACCESS_KEY_ID"), get("AWS_SECRET_ACCESS_KEY"), get("AWS_SESSION_TOKEN")},
	}
	file, profile := get("AWS_SHARED_CREDENTIALS_FILE"), get("AWS_PROFILE")
	switch {
	case (config.AccessKeyID == "") != (config.SecretAccessKey == ""):
		return config, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set")
	case config.AccessKeyID != "" || file+profile+get("HOME") == "":
		return config, nil
	}
	config.Keys, err = ReadKeys(cmp.Or(file, filepath.Join(get("HOME"), ".aws", "credentials")), profile)
	if file+profile == "" && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return config, err
}

// ReadKeys reads a profile, "default" if it is empty, from a credentials file in AWS's format. It
// takes only keys that are written there: it runs no program and asks no service for them.
func ReadKeys(file, profile string) (Keys, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return Keys{}, fmt.Errorf("read the S3 credentials: %w", err)
	}
	parsed, err := ini.LoadSources(ini.LoadOptions{InsensitiveKeys: true, SpaceBeforeInlineComment: true}, data)
	if err != nil {
		// The parser's error quotes the line, which may hold a secret.
		return Keys{}, fmt.Errorf("%s is not a credentials file: each line is [PROFILE] or NAME = VALUE", file)
	}
	profile = cmp.Or(profile, "default")
	value := func(name string) string { return parsed.Section(profile).Key(name).Value() }
	keys := Keys{value("aws_access_key_id"), value("aws_secret_access_key"), value("aws_session_token")}
	if keys.AccessKeyID == "" || keys.SecretAccessKey == "" {
		return Keys{}, fmt.Errorf("%s has no profile [%s] with aws_access_key_id and aws_secret_access_key", file, profile)
	}
	return keys, nil
}

// Env returns the variables from which FromEnv makes this Config again. It is how a job's tasks get
// their submitter's keys: the cluster shows a job's environment only to that job.
func (c Config) Env() map[string]string {
	env := map[string]string{
		"AWS_ENDPOINT_URL_S3":   c.Endpoint,
		"AWS_REGION":            c.Region,
		"AWS_ACCESS_KEY_ID":     c.AccessKeyID,
		"AWS_SECRET_ACCESS_KEY": c.SecretAccessKey,
		"AWS_SESSION_TOKEN":     c.SessionToken,
	}
	maps.DeleteFunc(env, func(_, value string) bool { return value == "" })
	return env
}
