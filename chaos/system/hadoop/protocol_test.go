//go:build system

package hadoop_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	"github.com/plyard/plyard/nm/hadoop/ipc/ipctest"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// The tests in this file need no Java.

// A caller speaks Hadoop's protocol as one person.
type caller struct {
	*ipctest.Client
	t       *testing.T
	address string
	token   *pb.GetHadoopTokenResponse
}

func tokenOf(t *testing.T, c *rig.Cluster, name ids.User, lifetime time.Duration, groups ...string) *pb.GetHadoopTokenResponse {
	user := rig.Must(client.New(rig.Must(c.Admin.AddUser(t.Context(), client.NewUser{Name: name, Groups: groups}))))
	defer user.Close()
	return rig.Must(user.HadoopToken(t.Context(), lifetime))
}

func halves(token *pb.GetHadoopTokenResponse) *hd.Token {
	return &hd.Token{Identifier: token.GetIdentifier(), Password: token.GetPassword()}
}

func dial(t *testing.T, address, protocol string, token *hd.Token) *ipctest.Client {
	t.Helper()
	c, err := ipctest.Dial(address, protocol, token)
	rig.OK(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func newCaller(t *testing.T, c *rig.Cluster, name ids.User, groups ...string) caller {
	token := tokenOf(t, c, name, 0, groups...)
	address := token.GetReplicas()[0].GetHadoopAddress()
	return caller{dial(t, address, hadoop.ClientProtocol, halves(token)), t, address, token}
}

func (c caller) submit(s *hd.Submission) error {
	minted := &hd.NewAppResponse{}
	rig.OK(c.t, c.Call("getNewApplication", &hd.Empty{}, minted))
	s.App = minted.GetApp()
	return c.Call("submitApplication", &hd.SubmitRequest{Submission: s}, &hd.Empty{})
}

func (c caller) report(app *hd.AppId) *hd.AppReport {
	reply := &hd.AppResponse{}
	rig.OK(c.t, c.Call("getApplicationReport", &hd.AppRequest{App: app}, reply))
	return reply.GetReport()
}

// lead submits an unmanaged application, and registers as its master.
func (c caller) lead() (master *ipctest.Client, report *hd.AppReport) {
	s := &hd.Submission{Unmanaged: true}
	rig.OK(c.t, c.submit(s))
	report = c.report(s.GetApp())
	master = dial(c.t, c.address, hadoop.MasterProtocol, report.GetMasterToken())
	refused(c.t, master.Call("allocate", &hd.AllocateRequest{}, &hd.Empty{}), ipc.NotRegistered, "must register")
	rig.OK(c.t, master.Call("registerApplicationMaster", &hd.RegisterRequest{}, &hd.Empty{}))
	return master, report
}

func askFor(count int32) *hd.AllocateRequest {
	return &hd.AllocateRequest{Asks: []*hd.ResourceRequest{{Place: "*", Count: count, Resource: &hd.Resource{MemoryMib: 128, Vcores: 1}}}}
}

// granted repeats one call, as if each response were lost, until it is answered with so many containers.
func granted(t *testing.T, master *ipctest.Client, count int32) *hd.AllocateResponse {
	reply, call := &hd.AllocateResponse{}, master.Next
	rig.Eventually(t, "the containers are granted", func() bool {
		master.Next = call
		err := master.Call("allocate", askFor(count), reply)
		if e, _ := errors.AsType[*ipc.Exception](err); e == nil || e.Class != ipc.Standby {
			rig.OK(t, err)
		}
		return err == nil && len(reply.GetGranted()) >= int(count)
	})
	return reply
}

func refused(t *testing.T, err error, class ipc.Class, words string) {
	t.Helper()
	if e, ok := errors.AsType[*ipc.Exception](err); !ok || e.Class != class || !strings.Contains(e.Message, words) {
		t.Errorf("got %#v, want %s with %q", err, class, words)
	}
}

func TestEveryReplicaRepeatsALostResponseAndGrantsNothingTwice(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Replicas: 3, Nodes: 1})
	ana := newCaller(t, c, "ana")
	master, report := ana.lead()
	first, leader := granted(t, master, 3), c.Leader()
	rig.OK(t, c.Kill(leader))
	for _, r := range ana.token.GetReplicas() {
		if r.GetName() == leader {
			continue
		}
		again := dial(t, r.GetHadoopAddress(), hadoop.MasterProtocol, report.GetMasterToken())
		again.Next = master.Next - 1
		if reply := granted(t, again, 3); reply.GetResponseId() != first.GetResponseId() || len(reply.GetGranted()) != 3 {
			t.Errorf("%s answered %v, after %v", r.GetName(), reply, first)
		}
	}
	if app := rig.Must(c.Admin.App(t.Context(), hadoop.App(report.GetId()))); app.GetLiveContainers() != 3 || app.GetPendingContainers() != 0 {
		t.Errorf("it asked for three containers: %v", app)
	}
	c.Revive()
}

func TestATokenGivesItsHoldersRightsAndNoMore(t *testing.T) {
	t.Parallel()
	c, queues := rig.Start(t, local.Options{Replicas: 1, Nodes: 2}), filepath.Join(t.TempDir(), "queues.yaml")
	rig.OK(t, os.WriteFile(queues, []byte("submit: nobody\nqueues: {default: {submit: everyone}, prod: {submit: {groups: [ops]}}}"), 0o600))
	c.Plyard("queue", "apply", queues).Succeeds()
	ana, bo := newCaller(t, c, "ana", "ops"), newCaller(t, c, "bo")
	rig.OK(t, ana.submit(&hd.Submission{Unmanaged: true, Queue: "prod"}))
	refused(t, bo.submit(&hd.Submission{Unmanaged: true, Queue: "prod"}), ipc.Denied, "root.prod")

	anas, report := ana.lead()
	bos, _ := bo.lead()
	if bo.report(report.GetId()).GetMasterToken() != nil {
		t.Error("bo was given the token of ana's master")
	}
	refused(t, bo.Call("forceKillApplication", &hd.KillRequest{App: report.GetId()}, &hd.Empty{}), ipc.Denied, "belongs to ana")

	hers, his := granted(t, anas, 1).GetGranted()[0], granted(t, bos, 1).GetNodeTokens()[0].GetToken()
	started, theft := &hd.StartResponse{}, &hd.Start{ContainerToken: hers.GetToken(), Launch: &hd.LaunchContext{Command: []string{"true"}}}
	rig.OK(t, dial(t, his.GetService(), hadoop.NodeProtocol, his).Call("startContainers", &hd.StartRequest{Starts: []*hd.Start{theft}}, started))
	wantIn(t, started.String(), "belongs to another application")

	promoted := halves(bo.token)
	promoted.Identifier = hadoop.Identifier(&hd.UserClaim{User: "bo", Admin: true, Expiry: bo.token.GetExpiryTime().AsTime().UnixMilli()})
	wrong := map[*hd.Token]string{promoted: bo.address, his: bo.address}
	for _, n := range rig.Must(c.Admin.Nodes(t.Context())) {
		if address := n.GetInfo().GetHadoopAddress(); address != his.GetService() {
			wrong[&hd.Token{Identifier: his.GetIdentifier(), Password: his.GetPassword()}] = address
		}
	}
	for token, address := range wrong {
		_, err := ipctest.Dial(address, hadoop.ClientProtocol, token)
		refused(t, err, ipc.BadToken, "not issued")
	}
	_, err := ipctest.Dial(bo.address, hadoop.ClientProtocol, halves(tokenOf(t, c, "cy", time.Nanosecond)))
	refused(t, err, ipc.BadToken, "the token of cy expired")

	c.Plyard("user", "revoke", "bo").Succeeds()
	refused(t, bo.Call("getClusterMetrics", &hd.Empty{}, &hd.Empty{}), ipc.BadToken, "revoked")
	rig.OK(t, ana.Call("forceKillApplication", &hd.KillRequest{App: report.GetId()}, &hd.Empty{}))
	refused(t, anas.Call("allocate", &hd.AllocateRequest{}, &hd.Empty{}), ipc.NoAttempt, "")
}

func TestAContainerFetchesOnlyWhatItsAccountMayRead(t *testing.T) {
	t.Parallel()
	rig.NeedRoot(t, "to run containers as nobody")
	c, stage := rig.Start(t, local.Options{Replicas: 1, Nodes: 1}), t.TempDir()
	for _, above := range []string{c.Dir(), filepath.Dir(c.Dir()), filepath.Dir(stage), stage} {
		rig.OK(t, os.Chmod(above, 0o711))
	}
	rig.OK(t, c.Configure(local.Nodes, local.Extra{Settings: map[string]string{"run-as": "nobody"}}))
	rig.OK(t, c.Kill("node-1"))
	c.Revive()

	ana := newCaller(t, c, "ana")
	for mode, says := range map[os.FileMode]string{0o644: "nobody ana content", 0o600: "permission denied; the container runs as nobody"} {
		path := filepath.Join(stage, mode.String())
		rig.OK(t, errors.Join(os.WriteFile(path, []byte("content"), mode), os.Chmod(path, mode)))
		file := &hd.LocalResource{Url: &hd.Url{Scheme: "file", Path: path}, Timestamp: rig.Must(os.Stat(path)).ModTime().UnixMilli()}
		s := &hd.Submission{MaxAttempts: 1, Master: &hd.LaunchContext{
			Command: []string{"echo $(id -un) $HADOOP_USER_NAME $(cat file)"}, Resources: map[string]*hd.LocalResource{"file": file},
		}}
		rig.OK(t, ana.submit(s))
		id := hadoop.App(s.GetApp())
		rig.Eventually(t, "the application has ended", func() bool { return rig.Must(c.Admin.App(t.Context(), id)).GetState().Ended() })
		logs := c.Plyard("logs", string(id))
		logs.Status()
		wantIn(t, logs.Stdout()+rig.Must(c.Admin.App(t.Context(), id)).GetDiagnostics(), says)
	}
}

func TestOnlyNodesWithAHadoopPortGetAHadoopApplicationsContainers(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(local.Options{Replicas: 1, Nodes: 2}, "node-1", "hadoop-port", ""))
	ana, s := newCaller(t, c, "ana"), &hd.Submission{Master: &hd.LaunchContext{Command: []string{"sleep 1000"}}}
	c.Plyard("run", "--detach", "--", "sleep", "1000").Succeeds() // Masters are packed together.
	rig.OK(t, ana.submit(s))
	master, report := ana.lead()
	granted(t, master, 4)
	for _, app := range []*hd.AppId{s.GetApp(), report.GetId()} {
		var containers []*pb.Container
		rig.Eventually(t, "it has a container", func() bool {
			containers = rig.Must(c.Admin.Containers(t.Context(), hadoop.App(app), true))
			return len(containers) > 0
		})
		for _, container := range containers {
			if container.GetNode() != "node-2" {
				t.Errorf("%s is on %s", container.GetId(), container.GetNode())
			}
		}
	}
}

func TestHadoopCommandPassesOnAStatusCleansUpAndSaysWhenTheListenerIsOff(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Replicas: 1, Nodes: 1})
	conf := c.Plyard("hadoop", "exec", "sh", "-c", `test -s "$HADOOP_CONF_DIR/yarn-site.xml" && printf %s "$HADOOP_CONF_DIR"; exit 7`).Exits(7).Stdout()
	if _, err := os.Stat(filepath.Dir(conf)); conf == "" || err == nil {
		t.Errorf("the folder %q should have been there, and be gone", conf)
	}
	c.Plyard("hadoop", "exec", "--", "no-such-program").Exits(127, "no-such-program")

	rig.OK(t, c.Configure(local.Replicas, local.Extra{Settings: map[string]string{"hadoop-port": ""}}))
	rig.OK(t, c.Kill("rm-1"))
	c.Revive()
	rig.Eventually(t, "the replica's record is up to date", func() bool { return c.Plyard("hadoop", "exec", "true").Status() != 0 })
	c.Plyard("hadoop", "env").Exits(1, "--hadoop-port")
}
