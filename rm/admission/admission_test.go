package admission_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/rm/admission"
	"github.com/plyard/plyard/rm/queuefile"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func clusterWith(t *testing.T, file string) *fsmtest.Cluster {
	t.Helper()
	read, err := queuefile.Parse(&queuefile.File{Name: "queues", Data: []byte(file)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	c := fsmtest.New(t)
	c.SetQueues(read.Config)
	return c
}

func capacityXML(pairs ...string) string {
	text := "<configuration>"
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		text += fmt.Sprintf(`<property name="yarn.scheduler.capacity.%s" value="%s"/>`, key, value)
	}
	return text + "</configuration>"
}

// person reads "user group group…". The user "admin" is one.
func person(text string) admission.Person {
	words := strings.Fields(text)
	return admission.Person{User: ids.User(words[0]), Groups: words[1:], Admin: words[0] == "admin"}
}

// wantAnswer compares an answer whole, and an error by some of its words.
func wantAnswer[T any](t *testing.T, what string, got T, err error, want string) {
	t.Helper()
	if err == nil && fmt.Sprint(got) != want || err != nil && (!strings.Contains(want, " ") || !strings.Contains(err.Error(), want)) {
		t.Errorf("%s: got %v and the error %v, want %s", what, got, err, want)
	}
}

// places takes rows of who submits, the queue that they name, and the answer.
func places(t *testing.T, c *fsmtest.Cluster, rows ...[3]string) {
	t.Helper()
	for _, row := range rows {
		submit, _, err := admission.Submit(c.State, person(row[0]), &pb.Submission{Queue: row[1]})
		wantAnswer(t, fmt.Sprintf("%s asks for %q", row[0], row[1]), submit.GetAdmission().GetQueue(), err, row[2])
	}
}

func TestAQueueGoesByItsPathOrItsLastPart(t *testing.T) {
	places(t, clusterWith(t, "queues: {dev: {queues: {eng: , ml: , users: {on-demand: true}}}, prod: {queues: {ml: }}}"),
		[3]string{"ana", "root.dev.eng", "root.dev.eng"}, [3]string{"ana", "dev.eng", "root.dev.eng"}, [3]string{"ana", " eng ", "root.dev.eng"},
		[3]string{"ana", "ml", "any of root.dev.ml, root.prod.ml"}, [3]string{"ana", "dev", "holds other queues"},
		[3]string{"ana", "enq", "the queues are root.dev.eng, "}, [3]string{"ana", "", "name a queue"},
		[3]string{"ana", "users.ana", "root.dev.users.ana"}, [3]string{"ana", "users.a.b", "there is no queue"}, [3]string{"ana", "users.", "there is no queue"},
	)
}

func TestMappings(t *testing.T) {
	queues := []string{"root.queues=q1,q2,q3", "root.q1.capacity=1w", "root.q2.capacity=1w", "root.q3.capacity=1w", "queue-mappings=u:ann:q1,g:ops:q2"}
	places(t, clusterWith(t, capacityXML(queues...)),
		[3]string{"ann ops", "default", "root.q1"}, [3]string{"bo ops", "", "root.q2"}, [3]string{"ann ops", "q3", "root.q3"}, [3]string{"cy", "", "name a queue"})
	places(t, clusterWith(t, capacityXML(append(queues, "queue-mappings-override.enable=true")...)),
		[3]string{"ann ops", "q3", "root.q1"}, [3]string{"cy", "q3", "root.q3"})

	places(t, clusterWith(t, capacityXML("root.queues=teams,people", "root.teams.capacity=50", "root.teams.queues=ops", "root.teams.ops.capacity=100", "root.people.capacity=50",
		"root.people.auto-create-child-queue.enabled=true", "root.people.leaf-queue-template.capacity=10", "queue-mappings=u:%user:%secondary_group,u:%user:people.%user")),
		[3]string{"ana staff gpu ops", "", "root.teams.ops"}, [3]string{"bo ops", "", "root.people.bo"}, [3]string{"bo", "bo", "root.people.bo"}, [3]string{"bo", "ops", "root.teams.ops"})
}

func TestFairRules(t *testing.T) {
	under := func(rules string) *fsmtest.Cluster {
		return clusterWith(t, `<allocations><queue name="prod"/><queue name="dev"><queue name="eng"/></queue><queuePlacementPolicy>`+rules+`</queuePlacementPolicy></allocations>`)
	}
	c := under(`<rule name="specified"/><rule name="user"/>`)
	places(t, c, [3]string{"ana", "q", "root.q"}, [3]string{"ana", "default", "root.ana"}, [3]string{"first.last", "", "root.first_dot_last"},
		[3]string{"ana", "root.default", "root.default"}, [3]string{"ana", "new.deep.q", "root.new.deep.q"}, [3]string{"ana", ".q", "not a valid name"}, [3]string{"dev", "", "holds other queues"})
	places(t, under(`<rule name="specified"/><rule name="user" create="false"/><rule name="default"/>`), [3]string{"ana", "", "root.default"}, [3]string{"prod", "", "root.prod"})
	places(t, under(`<rule name="specified"/><rule name="reject"/>`), [3]string{"ana", "default", "refuse the application"}, [3]string{"ana", "prod", "root.prod"})
	places(t, under(`<rule name="specified" create="false"/><rule name="primaryGroup" create="false"/><rule name="default" queue="dev.eng"/>`),
		[3]string{"ana x", "prod", "root.prod"}, [3]string{"ana prod", "unknown", "root.prod"}, [3]string{"ana x prod", "unknown", "root.dev.eng"}, [3]string{"ana", "", "this user has none"})
	places(t, under(`<rule name="nestedUserQueue"><rule name="secondaryGroupExistingQueue"/></rule><rule name="nestedUserQueue"><rule name="primaryGroup" create="false"/></rule><rule name="default"/>`),
		[3]string{"ana x y dev", "", "root.dev.ana"}, [3]string{"ana dev", "", "root.dev.ana"}, [3]string{"ana prod", "", "root.default"}, [3]string{"ana x", "", "root.default"})

	c = under(`<rule name="specified"/><rule name="user" create="false"/><rule name="default"/>`)
	c.Submit(&pb.Submission{Queue: "root.ana"})
	places(t, c, [3]string{"ana", "", "root.default"}) // One that was made on demand is not configured.
}

const guarded = `
submit: nobody
max-priority: 10
queues:
  dev:
    submit: {groups: [dev]}
    administer: {users: [lead]}
    queues:
      eng: {submit: {users: [guest]}}
      short: {max-lifetime: 1h, default-lifetime: 10m, max-container: {memory: 1g, gpu: 1}}
      ranked: {default-priority: 1, priority-acls: [{who: {users: [ana]}, max: 5, default: 3}]}
  prod: {}
`

func TestAGrantOnAnyQueueAboveSuffices(t *testing.T) {
	c := clusterWith(t, guarded)
	places(t, c, [3]string{"ana staff dev", "eng", "root.dev.eng"}, [3]string{"guest", "eng", "root.dev.eng"}, [3]string{"lead", "eng", "root.dev.eng"},
		[3]string{"guest", "short", "guest may not submit"}, [3]string{"ana dev", "prod", "may not submit to queue root.prod"}, [3]string{"admin", "prod", "root.prod"})
	open := clusterWith(t, guarded+"enforce-acls: false")
	places(t, open, [3]string{"guest", "prod", "root.prod"})

	for who, want := range map[string]bool{"lead": true, "admin": true, "ana dev": false} {
		wantAnswer(t, who+" administers a queue that is gone", admission.Administers(c.State, person(who), "root.dev.gone"), nil, fmt.Sprint(want))
	}
	wantAnswer(t, "lead administers prod", admission.Administers(c.State, person("lead"), "root.prod"), nil, "false")
	wantAnswer(t, "lead administers with ACLs off", admission.Administers(open.State, person("lead"), "root.dev.eng"), nil, "false")
}

func TestPrioritiesAreCappedAndGuarded(t *testing.T) {
	c := clusterWith(t, guarded)
	for _, row := range []struct {
		who, queue string
		asked      int32
		want       string
	}{
		{"bo dev", "eng", 99, "10"}, {"bo dev", "eng", -5, "-5"}, {"bo dev", "ranked", 0, "1"}, {"bo dev", "ranked", 2, "may not use the priority 2"},
		{"ana dev", "ranked", 0, "3"}, {"ana dev", "ranked", 5, "5"}, {"ana dev", "ranked", 6, "may not use"}, {"admin", "ranked", 99, "10"},
	} {
		submit, _, err := admission.Submit(c.State, person(row.who), &pb.Submission{Queue: row.queue, Priority: row.asked})
		wantAnswer(t, fmt.Sprint(row), submit.GetPriority(), err, row.want)
		if row.asked != 0 {
			set, err := admission.SetPriority(c.State, person(row.who), c.App(c.Submit(&pb.Submission{Queue: "root.dev." + row.queue})), row.asked)
			wantAnswer(t, fmt.Sprint("afterwards ", row), set.GetPriority(), err, row.want)
		}
	}
}

func TestLifetimesAndSizes(t *testing.T) {
	c := clusterWith(t, guarded)
	for asked, want := range map[time.Duration]string{0: "10m0s", 30 * time.Minute: "30m0s", 2 * time.Hour: "1h0m0s"} {
		submit, _, err := admission.Submit(c.State, person("ana dev"), &pb.Submission{Queue: "short", Timeout: durationpb.New(asked)})
		wantAnswer(t, fmt.Sprint("a timeout of ", asked), submit.GetLifetime().AsDuration(), err, want)
	}
	gpus := &pb.Submission_Shell{Shell: &pb.ShellJob{Resources: fsmtest.MiB(1).With("gpu", 2).Proto()}}
	_, _, err := admission.Submit(c.State, person("ana dev"), &pb.Submission{Queue: "short", Master: gpus})
	wantAnswer(t, "two GPUs", "", err, "allows, which is 1 gpu")

	hadoops := clusterWith(t, "<allocations/>")
	for mib, want := range map[int64]string{8192: "true", 8193: "allows, which is 8GiB"} {
		_, _, err := admission.Submit(hadoops.State, person("ana"), &pb.Submission{MasterResources: fsmtest.MiB(mib).Proto()})
		wantAnswer(t, fmt.Sprint(mib, "MiB"), true, err, want)
	}
}

func TestApplicationsAreSharedOutByGuarantee(t *testing.T) {
	c := clusterWith(t, capacityXML("root.queues=prod,dev,idle", "root.prod.capacity=40", "root.dev.capacity=60", "root.dev.maximum-capacity=75",
		"root.dev.queues=eng,science", "root.dev.eng.capacity=50", "root.dev.science.capacity=50", "root.dev.science.minimum-user-limit-percent=25", "root.dev.science.user-limit-factor=2"))
	for queue, want := range map[string]string{"prod": "[4000 4000]", "eng": "[3000 3000]", "science": "[3000 1500]", "idle": "may have 0 applications"} {
		submit, _, err := admission.Submit(c.State, person("ana"), &pb.Submission{Queue: queue})
		wantAnswer(t, queue, []uint32{submit.GetAdmission().GetMaxApps(), submit.GetAdmission().GetMaxUserApps()}, err, want)
	}
	submit, _, err := admission.Submit(clusterWith(t, "{shared-max-apps: 100, on-demand: true, queues: {a: {weight: 3}}}").State, person("ana"), &pb.Submission{Queue: "new"})
	wantAnswer(t, "a queue that is yet to be made", submit.GetAdmission().GetMaxApps(), err, "25")
}

func TestAMoveIsNoWayAroundAQueuesLimits(t *testing.T) {
	c := clusterWith(t, guarded)
	hour := durationpb.New(time.Hour)
	for _, row := range []struct {
		who, to string
		app     *pb.Submission
		want    string
	}{
		{"bo dev", "short", &pb.Submission{Timeout: hour}, "root.dev.short"},
		{"bo dev", "short", &pb.Submission{}, "only an admin may"},
		{"admin", "short", &pb.Submission{}, "root.dev.short"},
		{"bo dev", "short", &pb.Submission{Timeout: hour, MasterResources: fsmtest.MiB(2048).Proto()}, "is larger than"},
		{"bo dev", "ranked", &pb.Submission{Priority: 9}, "may not use the priority"},
		{"bo dev", "prod", &pb.Submission{}, "may not move"},
		{"admin", "dev", &pb.Submission{}, "holds other queues"},
	} {
		row.app.Queue = "root.dev.eng"
		move, err := admission.Move(c.State, person(row.who), c.App(c.Submit(row.app)), row.to)
		wantAnswer(t, fmt.Sprint(row), move.GetAdmission().GetQueue(), err, row.want)
	}
}

func TestAMoveIsNoWayAroundThePlacementRules(t *testing.T) {
	c := clusterWith(t, `<allocations><queue name="prod"/><queuePlacementPolicy><rule name="specified" create="false"/><rule name="user"/></queuePlacementPolicy></allocations>`)
	c.SubmitAs("bo", &pb.Submission{Queue: "root.bo"})
	app := c.App(c.SubmitAs("ana", &pb.Submission{}))
	for _, row := range [][3]string{
		{"ana", "prod", "root.prod"}, {"ana", "ana", "root.ana"}, {"admin", "mine", "root.mine"},
		{"ana", "mine", "the placement rules do not lead ana to it"}, {"ana", "bo", "the placement rules do not lead ana to it"},
	} {
		move, err := admission.Move(c.State, person(row[0]), app, row[1])
		wantAnswer(t, fmt.Sprint(row), move.GetAdmission().GetQueue(), err, row[2])
	}
}

func TestARunningApplicationMovesOnlyWhereItCouldHaveStarted(t *testing.T) {
	c := clusterWith(t, `
queues:
  small: {maximum: {memory: 1GiB}, on-demand: true}
  busy: {max-running-apps: 1, queues: {a: , b: }}
  open: {}`)
	c.AddNode("n1", fsmtest.MiB(16<<10))
	in := func(queue string) *pb.Submission {
		return &pb.Submission{Queue: queue, MasterResources: fsmtest.MiB(2 << 10).Proto()}
	}
	inside, outside, waiting := c.Run(in("root.busy.a"), "n1"), c.Run(in("root.open"), "n1"), c.Submit(in("root.open"))
	for _, row := range []struct {
		app      ids.App
		to, want string
	}{
		{outside, "b", "queue root.busy runs 1 applications, and may run 1"},
		{outside, "small.new", "holds 2GiB, and queue root.small holds 0"},
		{inside, "b", "root.busy.b"}, {inside, "open", "root.open"}, {waiting, "b", "root.busy.b"},
	} {
		move, err := admission.Move(c.State, person("tester"), c.App(row.app), row.to)
		wantAnswer(t, fmt.Sprint(row), move.GetAdmission().GetQueue(), err, row.want)
	}
}
