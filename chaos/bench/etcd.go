package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	etcdMembers = 3
	// A write that went to the dead leader is never answered, so a new one is sent all the while.
	etcdWriteEvery = 10 * time.Millisecond
	etcdCallLimit  = time.Second
)

// An etcd is a cluster of the peer, on loopback and with its default timers.
type etcd struct {
	program string
	members []*etcdMember
	http    http.Client
}

type etcdMember struct {
	url       string
	arguments []string
	log       string
	process   *exec.Cmd
	ended     chan struct{} // is closed when that process has
}

func (b *testbed) startEtcd(ctx context.Context) (*etcd, error) {
	urls, err := freeURLs(2 * etcdMembers)
	if err != nil {
		return nil, err
	}
	e := &etcd{program: b.Etcd, http: http.Client{Timeout: etcdCallLimit, Transport: &http.Transport{}}}
	b.atEnd(func() error { e.stop(); return nil })
	var peers []string
	for i := range etcdMembers {
		name, clients, peer := fmt.Sprint("etcd-", i+1), urls[2*i], urls[2*i+1]
		peers = append(peers, name+"="+peer)
		e.members = append(e.members, &etcdMember{url: clients, log: filepath.Join(b.dir, name+".log"), arguments: []string{
			"--name", name, "--data-dir", filepath.Join(b.dir, name),
			"--listen-client-urls", clients, "--advertise-client-urls", clients,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
		}})
	}
	for _, m := range e.members {
		m.arguments = append(m.arguments, "--initial-cluster", strings.Join(peers, ","))
	}
	return e, suggestWithout("etcd", within(ctx, trialPatience, "start etcd", e.boot))
}

func (e *etcd) boot(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer fail(nil)
	for _, m := range e.members {
		if err := e.spawn(m); err != nil {
			return err
		}
		watching.Go(func() {
			select {
			case <-m.ended:
				fail(withLog(fmt.Errorf("a member has ended with %s", m.process.ProcessState), m.log))
			case <-ctx.Done():
			}
		})
	}
	return e.awaitWrite(ctx, e.members)
}

// etcdTimings returns the trials of a killed and of a frozen leader, which cannot be made without e.
func etcdTimings(e *etcd) (kill, freeze *Timing) {
	kill = &Timing{Name: "etcdLeaderKill", What: "etcd's leader killed, to the next write"}
	freeze = &Timing{Name: "etcdLeaderFreeze", What: "etcd's leader frozen, to the next write"}
	if e != nil {
		kill.measure, freeze.measure = e.killLeader, e.freezeLeader
	}
	return kill, freeze
}

func (e *etcd) pids() (pids []int) {
	for _, m := range e.members {
		pids = append(pids, m.process.Process.Pid)
	}
	return pids
}

func freeURLs(n int) (urls []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		urls = append(urls, "http://"+listener.Addr().String())
	}
	return urls, nil
}

func (e *etcd) spawn(m *etcdMember) error {
	log, err := os.Create(m.log)
	if err != nil {
		return err
	}
	defer log.Close()
	process, ended := exec.Command(e.program, m.arguments...), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	process.Env = []string{"TMPDIR=" + os.TempDir()}         // It would take settings from ETCD_ variables.
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // As ours are, so that the kernel shares the CPU alike.
	if err := process.Start(); err != nil {
		return err
	}
	m.process, m.ended = process, ended
	go func() {
		defer close(ended)
		_ = process.Wait() // Its state tells.
	}()
	return nil
}

func (m *etcdMember) kill() {
	if m.process != nil {
		_ = m.process.Process.Kill() // It may have ended by itself.
		<-m.ended
		m.process = nil
	}
}

func (e *etcd) stop() {
	for _, m := range e.members {
		m.kill()
	}
	e.http.CloseIdleConnections()
}

func (e *etcd) killLeader(ctx context.Context) (time.Duration, error) {
	return e.unseat(ctx, syscall.SIGKILL, func(m *etcdMember) error {
		m.kill()
		return e.spawn(m)
	})
}

func (e *etcd) freezeLeader(ctx context.Context) (time.Duration, error) {
	return e.unseat(ctx, syscall.SIGSTOP, func(m *etcdMember) error { return m.process.Process.Signal(syscall.SIGCONT) })
}

func (e *etcd) unseat(ctx context.Context, signal syscall.Signal, heal func(*etcdMember) error) (time.Duration, error) {
	leader := -1
	err := poll(ctx, etcdWriteEvery, func() (bool, error) {
		leader = slices.IndexFunc(e.members, func(m *etcdMember) bool { return e.leads(ctx, m) })
		return leader >= 0, nil
	})
	if err != nil {
		return 0, err
	}
	victim, began := e.members[leader], time.Now()
	if err := victim.process.Process.Signal(signal); err != nil {
		return 0, err
	}
	if err := e.awaitWrite(ctx, slices.Concat(e.members[:leader], e.members[leader+1:])); err != nil {
		return 0, err
	}
	took := time.Since(began)
	if err := heal(victim); err != nil {
		return 0, err
	}
	return took, e.awaitWrite(ctx, []*etcdMember{victim})
}

func (e *etcd) leads(ctx context.Context, m *etcdMember) bool {
	var status struct {
		Header struct {
			Member string `json:"member_id"`
		}
		Leader string
	}
	return e.call(ctx, m, "/v3/maintenance/status", "{}", &status) && status.Leader == status.Header.Member
}

// awaitWrite returns as soon as a write through one of the members has succeeded.
func (e *etcd) awaitWrite(ctx context.Context, members []*etcdMember) error {
	var writers sync.WaitGroup
	defer writers.Wait()
	writing, written := context.WithCancel(ctx)
	defer written()
	for i := 0; writing.Err() == nil; i++ {
		writers.Go(func() {
			if e.call(writing, members[i%len(members)], "/v3/kv/put", `{"key":"aw==","value":"dg=="}`, &struct{}{}) {
				written()
			}
		})
		_ = pause(writing, etcdWriteEvery) // The loop's condition tells.
	}
	return context.Cause(ctx)
}

func (e *etcd) call(ctx context.Context, m *etcdMember, path, body string, answer any) (ok bool) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.url+path, strings.NewReader(body))
	if err != nil {
		return false
	}
	response, err := e.http.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(answer) == nil
}
