package storage_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/rpc/storage"
)

func fromEnv(env map[string]string) (storage.Config, error) {
	return storage.FromEnv(func(name string) string { return env[name] })
}

func TestATaskGetsItsSubmittersConfigAndNobodyPrintsIt(t *testing.T) {
	config := storage.Config{Endpoint: "http://127.0.0.1:1", Region: "here", Keys: storage.Keys{AccessKeyID: "id", SecretAccessKey: "hush", SessionToken: "hush2"}}
	if got, err := fromEnv(config.Env()); err != nil || got != config {
		t.Errorf("got %v and %v", got.Env(), err)
	}
	if printed := fmt.Sprintf("%v %+v %#v", config, config, config); strings.Contains(printed, "hush") {
		t.Error(printed)
	}
}

func TestNothingIsAssumedWhenNothingIsSet(t *testing.T) {
	if got, err := fromEnv(map[string]string{"HOME": t.TempDir()}); err != nil || got != (storage.Config{}) {
		t.Errorf("got %v and %v", got.Env(), err)
	}
}

func TestACredentialsFileGivesOnlyTheKeysWrittenInIt(t *testing.T) {
	const clean = "[other]\naws_access_key_id = no\n\n[work]\naws_access_key_id = id\naws_secret_access_key = hush#;+/=\n"
	for text, wantErr := range map[string]string{
		clean: "",
		"\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n"):                      "",
		strings.ReplaceAll(clean, "aws_access_key_id = ", " AWS_ACCESS_KEY_ID="): "",
		"[work]\ncredential_process = false\n":                                   "has no profile [work] with",
		"[work]\nhush\n":                                                         "is not a credentials file",
	} {
		file := filepath.Join(t.TempDir(), "credentials")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := fromEnv(map[string]string{"AWS_SHARED_CREDENTIALS_FILE": file, "AWS_PROFILE": "work"})
		if wantErr == "" && (err != nil || got.Keys != storage.Keys{AccessKeyID: "id", SecretAccessKey: "hush#;+/="}) ||
			wantErr != "" && (!strings.Contains(fmt.Sprint(err), wantErr) || strings.Contains(err.Error(), "hush")) {
			t.Errorf("%q: got %v and %v", text, got.Env(), err)
		}
	}
}
