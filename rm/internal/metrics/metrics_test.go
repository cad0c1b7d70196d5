package metrics

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"pgregory.net/rapid"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

const mib = 1 << 20

// A watched is a state with its metrics. What is done to it between two batches is one batch.
type watched struct {
	*fsmtest.Cluster
	metrics *Cluster
	resign  context.CancelFunc
}

func watch(t fsmtest.T) *watched {
	w := &watched{Cluster: fsmtest.New(t), metrics: NewCluster()}
	w.AddNode("a", resources.Resources{MemoryMiB: 1 << 20, VCores: 1 << 20})
	return w
}

func (w *watched) batch() { w.metrics.Applied(w.Clone(), w.TakeChanges()) }

func (w *watched) lead() {
	w.batch()
	var ctx context.Context
	ctx, w.resign = context.WithCancel(context.Background())
	w.metrics.Lead(ctx, w.Now().Clock)
}

func (w *watched) ask(app ids.App, id string, count uint64) {
	w.Commit(app, &pb.Ask{Id: id, Count: count, Resources: &pb.Resources{MemoryMib: 10, Vcores: 2}})
}

func (w *watched) grant(app ids.App, ask string) {
	w.Grant(&statev1.Placement{App: string(app), Ask: ask, Node: "a"})
}

// scrape returns the series by their names without "plyard_", each followed by its labels' values but the queue's.
func (w *watched) scrape() map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(w.metrics)
	families, err := registry.Gather()
	if err != nil {
		w.T.Fatalf("%v", err)
	}
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "plyard_")
			for _, label := range m.GetLabel() {
				if label.GetName() != "queue" {
					name += " " + label.GetValue()
				}
			}
			if h := m.GetHistogram(); h != nil {
				series[name+" count"], series[name+" sum"] = float64(h.GetSampleCount()), h.GetSampleSum()
			} else {
				series[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	return series
}

func (w *watched) expect(want map[string]float64) {
	w.T.Helper()
	w.batch()
	got := w.scrape()
	for name, value := range want {
		if is, exists := got[name]; !exists || is != value {
			w.T.Fatalf("%s is %v (exists: %t), want %v", name, is, exists, value)
		}
	}
}

func TestAnApplicationsWayIsCountedAndTimed(t *testing.T) {
	w := watch(t)
	w.lead()
	app := w.Submit(&pb.Submission{})
	w.expect(map[string]float64{"queue_apps_submitted_total": 1, "queue_apps accepted": 1, "queue_pending_containers": 1, "queue_active_users": 1})

	w.Wait(2 * time.Second)
	w.grant(app, "")
	w.Wait(3 * time.Second)
	w.Start(w.Attempt(app).Container)
	w.Wait(4 * time.Second)
	w.Register(app)
	w.ask(app, "x", 2)
	w.expect(map[string]float64{
		"cluster_grant_wait_seconds master sum": 2, "cluster_start_wait_seconds master sum": 3, "cluster_register_wait_seconds sum": 7,
		"queue_apps accepted": 0, "queue_apps running": 1, "queue_master_memory_bytes": mib, "queue_master_limit_vcores": 1 << 19,
		"queue_pending_containers": 2, "queue_pending_memory_bytes": 20 * mib, "queue_pending_vcores": 4,
	})

	w.Wait(10 * time.Second)
	w.ask(app, "x", 4)
	w.batch()
	w.Wait(time.Second)
	for range 3 {
		w.grant(app, "x")
	}
	w.expect(map[string]float64{
		"cluster_grant_wait_seconds task count": 3, "cluster_grant_wait_seconds task sum": 11 + 11 + 1, "cluster_register_wait_seconds count": 1,
		"queue_allocated_containers": 4, "queue_allocated_memory_bytes": 31 * mib, "cluster_available_vcores": 1<<20 - 6,
	})

	w.Finish(app)
	w.Lose("a")
	w.expect(map[string]float64{
		"queue_apps_ended_total finished": 1, "queue_apps running": 0, "queue_active_users": 0, "queue_pending_containers": 0,
		"queue_containers_granted_total": 4, "queue_containers_released_total": 4,
		"cluster_nodes lost": 1, "cluster_nodes running": 0, "cluster_capacity_memory_bytes": 0,
	})
}

func TestAQueuesSeriesFollowItsApplicationsAndGoWithIt(t *testing.T) {
	w := watch(t)
	w.lead()
	app := w.Run(&pb.Submission{}, "a")
	w.ask(app, "work", 3)
	w.batch()

	config := fsm.DefaultQueues()
	config.Queues[1].Path = "root.prod"
	config.Queues[1].Guarantee.Others.Kind = &pb.Amount_Percent{Percent: 25}
	config.Queues[1].Maximum = &pb.Share{Others: &pb.Amount{Kind: &pb.Amount_Percent{Percent: 50}}}
	w.SetQueues(config)
	w.Move(app, "root.prod")
	w.batch()
	w.expect(map[string]float64{
		"queue_apps running": 1, "queue_pending_containers": 3, "queue_guaranteed_vcores": 1 << 18, "queue_maximum_vcores": 1 << 19,
	})
	if w.metrics.flow.submitted.DeleteLabelValues("root.default") || len(w.metrics.census) != 1 {
		t.Error("the queue that is gone is still counted")
	}
}

func TestMastersRestartsAreCountedByCause(t *testing.T) {
	for cause, fault := range map[string]func(*watched, ids.App){
		"exited":    func(w *watched, app ids.App) { w.Exit(w.Attempt(app).Container, 1) },
		"node_lost": func(w *watched, _ ids.App) { w.Lose("a") },
		"silent":    (*watched).Expire,
		"node_silent": func(w *watched, app ids.App) {
			expire := &statev1.ExpireMaster{Attempt: string(w.Attempt(app).ID), NodeSilent: true}
			w.Do(&statev1.Command{Operation: &statev1.Command_ExpireMaster{ExpireMaster: expire}})
		},
	} {
		w := watch(t)
		app, last := w.Run(&pb.Submission{}, "a"), w.Run(&pb.Submission{MaxAttempts: 1}, "a")
		w.lead()
		w.Exit(w.Attempt(last).Container, 1)
		fault(w, app)
		w.batch()
		w.Lose("a")
		w.expect(map[string]float64{"cluster_master_restarts_total " + cause: 1, "queue_apps_ended_total failed": 1})
	}
}

func TestOnlyTheLeaderSpeaksForTheCluster(t *testing.T) {
	w := watch(t)
	app := w.Run(&pb.Submission{}, "a")
	w.ask(app, "x", 1)
	w.Wait(time.Hour)
	w.batch()
	for name, value := range w.scrape() {
		if value != 0 {
			t.Errorf("on a follower %s is %v", name, value)
		}
	}

	w.lead()
	w.Wait(time.Second)
	w.grant(app, "x")
	w.expect(map[string]float64{"queue_apps running": 1, "queue_apps_submitted_total": 0, "cluster_grant_wait_seconds task sum": 1})

	w.resign()
	w.Run(&pb.Submission{}, "a")
	w.expect(map[string]float64{"queue_containers_granted_total": 1})
	if _, exported := w.scrape()["queue_apps running"]; exported {
		t.Error("a former leader still exports the cluster's gauges")
	}
}

func TestTotalsEqualARecountHoweverEntriesAreBatched(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := watch(t)
		w.lead()
		defer w.resign()
		running := func(act func(*rapid.T, ids.App)) func(*rapid.T) {
			return func(t *rapid.T) {
				apps := slices.DeleteFunc(slices.Collect(w.LiveApps()), func(a *fsm.App) bool { return a.Attempt().State != pb.AttemptState_ATTEMPT_STATE_RUNNING })
				if len(apps) > 0 {
					act(t, apps[rapid.IntRange(0, len(apps)-1).Draw(t, "app")].ID)
				}
			}
		}
		asks := rapid.SampledFrom([]string{"x", "y"})
		t.Repeat(map[string]func(*rapid.T){
			"submit": func(*rapid.T) { w.Submit(&pb.Submission{}) },
			"run":    func(*rapid.T) { w.Run(&pb.Submission{}, "a") },
			"ask": running(func(t *rapid.T, app ids.App) {
				w.ask(app, asks.Draw(t, "ask"), rapid.Uint64Range(0, 5).Draw(t, "count"))
			}),
			"grant":  running(func(t *rapid.T, app ids.App) { w.grant(app, asks.Draw(t, "ask")) }),
			"crash":  running(func(_ *rapid.T, app ids.App) { w.Exit(w.Attempt(app).Container, 1) }),
			"finish": running(func(_ *rapid.T, app ids.App) { w.Finish(app) }),
			"batch":  func(*rapid.T) { w.batch() },
		})

		want := map[string]float64{}
		for app := range w.Apps() {
			want["queue_apps_submitted_total"]++
			want["cluster_master_restarts_total exited"] += float64(len(app.Attempts) - 1)
			await := func(size resources.Resources, count float64) {
				want["queue_pending_containers"] += count
				want["queue_pending_memory_bytes"] += count * float64(size.MemoryMiB*mib)
				want["queue_pending_vcores"] += count * float64(size.VCores)
			}
			if app.NeedsMaster() {
				await(app.MasterSize(), 1)
			}
			for ask := range w.OpenAsks(app.ID) {
				await(ask.Size, float64(ask.Pending()))
			}
			for c := range w.Containers(app.ID) {
				want["queue_containers_granted_total"]++
				want["cluster_grant_wait_seconds "+kind(c.Master)+" count"]++
			}
		}
		w.expect(want)
		for key := range w.metrics.leading.waits.open {
			if ask := w.Ask(key.App, key.ID); ask == nil || ask.Pending() == 0 {
				t.Fatalf("%v is timed, and waits for nothing", key)
			}
		}
		followed := w.scrape()
		w.metrics.Restored(w.Clone())
		if recounted := w.scrape(); !maps.Equal(followed, recounted) {
			t.Fatalf("followed: %v\nrecounted: %v", followed, recounted)
		}
	})
}

func TestEachGrantIsTimedFromTheRaiseThatAskedForIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := watch(t)
		w.lead()
		defer w.resign()
		app, count, waited := w.Run(&pb.Submission{}, "a"), 0, time.Duration(0)
		var since []time.Duration // for each container that waits, oldest first
		t.Repeat(map[string]func(*rapid.T){
			"wait": func(t *rapid.T) { w.Wait(time.Duration(rapid.IntRange(1, 9).Draw(t, "seconds")) * time.Second) },
			"ask": func(t *rapid.T) {
				pending := rapid.IntRange(0, 5).Draw(t, "pending")
				count += pending - len(since)
				w.ask(app, "x", uint64(count))
				since = append(since, slices.Repeat([]time.Duration{w.Now().Clock}, pending)...)[:pending]
			},
			"grant": func(t *rapid.T) {
				w.Grant(&statev1.Placement{App: string(app), Ask: "x", Node: "a", Local: rapid.Bool().Draw(t, "local")})
				if len(since) > 0 {
					waited, since = waited+w.Now().Clock-since[0], since[1:]
				}
			},
			"": func(*rapid.T) { w.batch() },
		})
		w.expect(map[string]float64{"cluster_grant_wait_seconds task sum": waited.Seconds()})
	})
}

func BenchmarkScrape(b *testing.B) {
	for _, apps := range []int{10, 10_000} {
		b.Run(fmt.Sprint(apps, " applications"), func(b *testing.B) {
			w := watch(b)
			for range apps {
				w.ask(w.Run(&pb.Submission{}, "a"), "x", 100)
			}
			w.lead()
			for b.Loop() {
				w.scrape()
			}
		})
	}
}
