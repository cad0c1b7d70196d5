//go:build system

package deploy_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
)

func TestAPersonIsAddedRenewedRevokedAndAddedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.found()
	s.start("nm-1", s.joining("nm")...)
	as := func(file string, args ...string) *rig.Command {
		return s.plyard(append([]string{"--config", file}, args...)...)
	}
	s.plyard("user", "add", "ana", "--groups", "research, gpu", "--out", "ana.yaml").Succeeds()
	s.plyard("user", "add", "ana", "--out", "twin.yaml").Exits(1, "added before")
	s.plyard("user", "add", "bo", "--out", "ana.yaml").Exits(1, "ana.yaml exists")
	// The rest of the test shows that these have not revoked her.
	rig.OK(t, os.Symlink("ana.yaml", s.path("link.yaml")))
	for out, words := range map[string]string{".": "not a regular file", "link.yaml": "not a regular file", "absent/ana.yaml": "no such file"} {
		s.plyard("user", "add", "ana", "--replace", "--out", out).Exits(1, words)
	}
	s.plyard("user", "add", "a/b", "--out", "bad.yaml").Exits(2)
	s.plyard("user", "revoke", "admin").Exits(1, "another admin")
	as("ana.yaml", "user", "add", "eve", "--admin", "--out", "eve.yaml").Exits(1, "may not call")

	first := rig.Must(os.ReadFile(s.path("ana.yaml")))
	rig.OK(t, os.WriteFile(s.path("first.yaml"), first, 0o600))
	as("ana.yaml", "user", "renew").Succeeds()
	if slices.Equal(first, rig.Must(os.ReadFile(s.path("ana.yaml")))) {
		t.Error("the renewal has not changed the file")
	}
	attached := as("ana.yaml", "run", "--", "sh", "-c", "echo begun; exec sleep 600")
	rig.Eventually(t, "her job runs", func() bool { return attached.Stdout() != "" })
	s.plyard("user", "revoke", "ana").Succeeds()
	attached.Exits(1, "has been revoked")

	s.plyard("user", "add", "ana", "--out", "again.yaml").Succeeds()
	as("again.yaml", "app", "list").Succeeds()
	as("ana.yaml", "app", "list").Exits(1, "has been revoked")
	as("first.yaml", "user", "renew").Exits(1, "has been revoked")

	s.plyard("user", "add", "admin", "--admin", "--replace", "--out", "found.yaml", "--as-replica", s.path("rm-1"), "--address", s.address("rm-1")).Succeeds()
	s.plyard("user", "list").Exits(1, "has been revoked")
	type event struct{ Kind, Subject, By string }
	events := rig.JSON[struct{ Events []event }](as("found.yaml", "cluster", "events", "--since", "1h", "-o", "json")).Events
	for _, want := range []event{{"LEADER_ELECTED", "rm-1", ""}, {"IDENTITY_REVOKED", "ana", "admin"}, {"IDENTITY_ADDED", "admin", "replica/rm-1"}} {
		if !slices.Contains(events, want) {
			t.Errorf("the audit log lacks %v: %v", want, events)
		}
	}
	if later := rig.JSON[struct{ Events []event }](as("found.yaml", "cluster", "events", "--since", "2999-01-01", "-o", "json")).Events; len(later) > 0 {
		t.Errorf("these have yet to happen: %v", later)
	}
}

func TestARevokedNodeIsShutOutUntilItJoinsAnew(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.found()
	joining := s.joining("nm")
	stop := s.start("nm-1", joining...)
	awaitNodes(t, s.plyard, 1)
	s.plyard("node", "revoke", "nm-1").Succeeds()
	awaitNodes(t, s.plyard, 0)
	s.plyard("node", "remove", "nm-1").Succeeds()
	stop()

	rig.OK(t, os.RemoveAll(s.path("nm-1", "credentials")))
	s.try("nm-1", joining...).Exits(1, "the join token ended")
	s.start("nm-1", s.joining("nm")...)
	s.plyard("run", "--", "true").Succeeds()
}

func TestCertificatesRenewUnderLoad(t *testing.T) {
	t.Parallel()
	s, lifetime := newSite(t), []string{"--daemon-cert-lifetime", "20s"}
	s.found(lifetime...)
	replicas := append(s.joining("rm"), lifetime...)
	s.start("rm-2", replicas...)
	stop := s.start("rm-3", replicas...)
	s.start("nm-1", s.joining("nm")...)
	awaitVoters(t, s.plyard, 3)
	awaitNodes(t, s.plyard, 1)
	long := s.plyard("run", "--", "sh", "-c", `echo begun; until [ -e "$0" ]; do sleep 0.2; done; echo ended`, s.path("enough"))

	// Jobs run until every first certificate has expired, and that of a replica which was off too.
	stop()
	var expiries []time.Time
	for _, name := range []string{"rm-1", "rm-2", "rm-3", "nm-1"} {
		expiries = append(expiries, rig.Must(auth.LoadAtAnyTime(s.path(name, "credentials"))).Expiry())
	}
	for last := slices.MaxFunc(expiries, time.Time.Compare); !time.Now().After(last.Add(time.Second)); {
		s.plyard("run", "--file", "admin.yaml", "--", "sleep", "0.5").Succeeds()
	}
	s.start("rm-3", replicas...)
	awaitVoters(t, s.plyard, 3)
	s.plyard("cluster", "transfer-leader").Succeeds()
	s.plyard("run", "--", "true").Succeeds()
	rig.OK(t, os.WriteFile(s.path("enough"), nil, 0o600))
	if output := long.Succeeds(); output != "begun\nended\n" {
		t.Errorf("the long job printed %q", output)
	}
	if log := string(rig.Must(os.ReadFile(s.path("nm-1.log")))); strings.Contains(log, "expired") {
		t.Errorf("the node met an expired certificate:\n%s", log)
	}
}
