package hadoop_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// tokenFile has one token with a password of 300 bytes, and one secret.
var tokenFile = "HDTS\x00\x01" + "\x02nn\x02id\x8e\x01\x2c" + strings.Repeat("p", 300) + "\x04HDFS\x00" + "\x01\x03key\x01s"

func TestTokenFileIsReadWithItsPaddingAndRefusedWhereverItIsCut(t *testing.T) {
	credentials, err := hadoop.ParseTokens([]byte(tokenFile + "\x00\x00\x00"))
	if err != nil || string(hadoop.FormatTokens(credentials)) != tokenFile || credentials.GetTokens()[0].GetToken().GetKind() != "HDFS" {
		t.Fatalf("got %v and %v", credentials, err)
	}
	for size := 1; size < len(tokenFile); size++ {
		if _, err := hadoop.ParseTokens([]byte(tokenFile[:size])); err == nil {
			t.Errorf("the first %d bytes pass for a file", size)
		}
	}
	var frame bytes.Buffer
	_ = ipc.WriteFrame(&frame, credentials)
	if newer, err := hadoop.ParseTokens(append([]byte("HDTS\x01"), frame.Bytes()[4:]...)); err != nil || !proto.Equal(newer, credentials) {
		t.Errorf("version 1 gave %v and %v", newer, err)
	}
}

func FuzzTokens(f *testing.F) {
	f.Add([]byte(tokenFile))
	f.Add([]byte("HDTS\x00\x8d\xff\xff\xff"))
	f.Add([]byte("HDTS\x01\x02\x0a\x00"))
	f.Fuzz(func(t *testing.T, file []byte) {
		credentials, err := hadoop.ParseTokens(file)
		if err != nil {
			return
		}
		written := hadoop.FormatTokens(credentials)
		if again, err := hadoop.ParseTokens(written); err != nil || !bytes.Equal(hadoop.FormatTokens(again), written) {
			t.Errorf("%q came back as %v, with %v", written, again, err)
		}
	})
}

func launch(change func(*hd.LaunchContext)) *hd.LaunchContext {
	l := &hd.LaunchContext{
		Command: []string{"true"}, Env: map[string]string{"A": "1", "B": "2", "C": "3"},
		Resources: map[string]*hd.LocalResource{"lib/job.jar": {Url: &hd.Url{Scheme: "file", Path: "/stage/job.jar"}}},
	}
	change(l)
	return l
}

func TestLaunchThatNoNodeCouldCarryOutIsRefusedWithWhatToDo(t *testing.T) {
	for words, change := range map[string]func(*hd.LaunchContext){
		"no command":                          func(l *hd.LaunchContext) { l.Command = []string{" "} },
		"auxiliary service mapreduce_shuffle": func(l *hd.LaunchContext) { l.ServiceData = map[string][]byte{"mapreduce_shuffle": nil} },
		"cannot name an environment variable": func(l *hd.LaunchContext) { l.Env["a.b"] = "" },
		"not s3a://: stage on one of those":   func(l *hd.LaunchContext) { l.Resources["lib/job.jar"].Url.Scheme = "s3a" },
		"not absolute":                        func(l *hd.LaunchContext) { l.Resources["lib/job.jar"].Url.Path = "job.jar" },
		"inside the working folder":           func(l *hd.LaunchContext) { l.Resources["lib/../../up"] = l.Resources["lib/job.jar"] },
		"use ARCHIVE":                         func(l *hd.LaunchContext) { l.Resources["lib/job.jar"].Kind = 3 },
		"token files":                         func(l *hd.LaunchContext) { l.Tokens = []byte("HDTS\x07") },
	} {
		if _, err := hadoop.Command(launch(change), nil); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestOfAllViewsOnlyTheOneOfTheNodesOwnFilesIsTaken(t *testing.T) {
	for view, taken := range map[string]bool{"shared": true, "federated": false} {
		inView := func(l *hd.LaunchContext) {
			l.Resources["lib/job.jar"].Url = &hd.Url{Scheme: "viewfs", Host: view, Path: "/job.jar"}
		}
		if _, err := hadoop.Command(launch(inView), nil); (err == nil) != taken {
			t.Errorf("viewfs://%s: got %v", view, err)
		}
	}
}

// A node's records and the state hold launches, so testdata keeps one as it was first written.
func TestLaunchIsStoredAsEverWithEveryTokenButThePersonsOwn(t *testing.T) {
	tokens, err := hadoop.ReplaceTokens([]byte(tokenFile), "", hadoop.NewToken(hadoop.UserTokenKind, []byte("ana"), []byte("secret"), "rm"))
	command, refusal := hadoop.Command(launch(func(l *hd.LaunchContext) { l.Tokens = tokens }), []*hd.Endpoint{{Address: "rm:1", RestAddress: "rm:2"}})
	fixture, missing := os.ReadFile("testdata/launch-v1")
	stored := &hd.Launch{}
	if err := errors.Join(err, refusal, missing, proto.Unmarshal(fixture, stored)); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(command.GetHadoopLaunch(), fixture) || string(stored.GetContext().GetTokens()) != tokenFile {
		t.Errorf("the launch is %q, and the fixture %v", command.GetHadoopLaunch(), stored)
	}
}

func TestMastersCanTellThePlatformsFaultsFromTheirTasks(t *testing.T) {
	for number := range pb.Cause_name {
		cause := pb.Cause(number)
		status := hadoop.Status(&pb.Container{Ending: &pb.Ending{Cause: cause}}).GetExitStatus()
		if excused := status >= -102 && status <= -100; cause.PlatformFault() && !excused {
			t.Errorf("%s gives the status %d, which Spark counts as a failure", cause, status)
		}
	}
	for want, ending := range map[int32]*pb.Ending{
		3:    {Cause: pb.Cause_CAUSE_EXITED, ExitCode: new(int32(3))},
		137:  {Cause: pb.Cause_CAUSE_EXITED, Signal: 9},
		-102: {Cause: pb.Cause_CAUSE_PREEMPTED, Signal: 15},
		-104: {Cause: pb.Cause_CAUSE_OUT_OF_MEMORY, ExitCode: new(int32(0))},
	} {
		if got := hadoop.Status(&pb.Container{Ending: ending}).GetExitStatus(); got != want {
			t.Errorf("%v gives the status %d, want %d", ending, got, want)
		}
	}
}

func TestUsersOwnSettingsAreKeptHoweverTheyWereSaved(t *testing.T) {
	const own = "<property><name>yarn.application.classpath</name><value>/mine</value></property>"
	write := func(site string) (dir string, err error) {
		from, dir := t.TempDir(), filepath.Join(t.TempDir(), "conf")
		return dir, errors.Join(os.WriteFile(from+"/yarn-site.xml", []byte(site), 0o600), os.WriteFile(from+"/hive-site.xml", []byte("hive"), 0o600),
			hadoop.WriteConf(dir, from, []*hd.Endpoint{{Address: "rm:7314"}}, []string{"/a&b"}))
	}
	for site, classpath := range map[string]string{
		"\uFEFF<?xml version=\"1.0\"?>\r\n<configuration>\r\n" + own + "</configuration >\r\n\r\n": "/mine",
		"<configuration />": "/a&amp;b",
		"\r\n":              "/a&amp;b",
	} {
		dir, err := write(site)
		merged, _ := os.ReadFile(dir + "/yarn-site.xml")
		hive, _ := os.ReadFile(dir + "/hive-site.xml")
		inside, _, _ := strings.Cut(string(merged), "</configuration")
		if err != nil || string(hive) != "hive" || strings.Count(inside, "classpath") != 1 || !strings.Contains(inside, classpath) || !strings.Contains(inside, ">rm:7314<") {
			t.Errorf("%q became %q, with %v", site, merged, err)
		}
	}
	if _, err := write("\xff\xfe<\x00c\x00"); err == nil || !strings.Contains(err.Error(), "UTF-8") {
		t.Errorf("UTF-16 gave %v", err)
	}
}
