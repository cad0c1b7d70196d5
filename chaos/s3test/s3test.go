// Package s3test runs a real S3 server for a test: SeaweedFS, on loopback, behind a front that can
// be made to fail.
package s3test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/plyard/plyard/rpc/storage"
)

const (
	region       = "us-east-1"
	startTimeout = 2 * time.Minute
)

// A Server has one empty bucket to begin with, and refuses requests that its keys have not signed.
type Server struct {
	// Config reaches the server through its front.
	Config storage.Config
	// Bucket is the bucket's path, s3://NAME.
	Bucket string

	weed  http.Handler
	fault atomic.Pointer[Fault]
}

// A Fault answers a request in place of the server, to which it may pass it on.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Outage answers as S3 does when it is overloaded.
func Outage(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.WriteHeader(http.StatusServiceUnavailable)
	fmt.Fprint(w, "<Error><Code>ServiceUnavailable</Code><Message>Please try again.</Message></Error>")
}

// Impose has a fault answer every request until lift is called.
func (s *Server) Impose(fault Fault) (lift func()) {
	s.fault.Store(&fault)
	return func() { s.fault.Store(nil) }
}

// Env returns Config as NAME=VALUE, for a process. It overrides whatever the test has inherited.
func (s *Server) Env() []string {
	env := []string{"AWS_SESSION_TOKEN="}
	for name, value := range s.Config.Env() {
		env = append(env, name+"="+value)
	}
	return env
}

// Start returns a server that takes writes, and stops it when the test ends. It skips the test if
// SeaweedFS is not installed. It waits idly for about 17 seconds, so share one, or run in parallel.
func Start(t testing.TB) *Server {
	t.Helper()
	if _, err := exec.LookPath("weed"); err != nil {
		t.Skip("this test needs an S3 server: install SeaweedFS, whose program is weed")
	}
	s := &Server{Bucket: "s3://test", Config: storage.Config{
		Region: region,
		Keys:   storage.Keys{AccessKeyID: "test", SecretAccessKey: rand.Text()},
	}}
	address, err := s.launch(t)
	for tries := 1; err != nil; tries++ { // Another process may have taken one of its ports first.
		if tries == 3 {
			t.Fatal(err)
		}
		address, err = s.launch(t)
	}
	server := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	server.ErrorLog = log.New(io.Discard, "", 0)
	server.Transport = &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	s.weed = server
	return s.Front(t)
}

// Front returns the same server behind another front, whose faults are its own.
func (s *Server) Front(t testing.TB) *Server {
	own := &Server{Config: s.Config, Bucket: s.Bucket, weed: s.weed}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := own.fault.Load(); fault != nil {
			(*fault)(w, r, own.weed)
		} else {
			own.weed.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	own.Config.Endpoint = front.URL
	return own
}

// launch starts SeaweedFS and returns the address of its S3 port.
func (s *Server) launch(t testing.TB) (address string, err error) {
	dir := t.TempDir()
	args := []string{
		"-logtostderr", "server", "-s3", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024",
		"-volume.max=64", "-volume.minFreeSpace=0", "-s3.port.iceberg=0", "-s3.iam=false",
	}
	ports, err := freePorts(8)
	if err != nil {
		return "", err
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	output, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		return "", err
	}
	defer output.Close()
	cmd := exec.Command("weed", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, output, output
	cmd.Env = []string{
		"HOME=" + dir, "AWS_ACCESS_KEY_ID=" + s.Config.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + s.Config.SecretAccessKey,
		"WEED_MASTER_VOLUME_GROWTH_COPY_1=1", // Each further volume would hold up writes again.
	}
	dieWithTest(cmd)
	if err := cmd.Start(); err != nil {
		return "", err
	}
	running, ended := context.WithCancel(context.Background())
	go func() {
		_ = cmd.Wait() // It ends by being killed, or its output says why.
		ended()
	}()
	stop := func() {
		_ = cmd.Process.Kill()
		<-running.Done()
		for _, port := range ports { // It has no setting for the place of some of its sockets.
			sockets, _ := filepath.Glob(fmt.Sprintf("/tmp/seaweedfs-*-%d.sock", port))
			for _, socket := range sockets {
				_ = os.Remove(socket)
			}
		}
	}
	address = fmt.Sprintf("127.0.0.1:%d", ports[0])
	if err := s.awaitWrites(running, address); err != nil {
		stop()
		said, _ := os.ReadFile(output.Name())
		return "", fmt.Errorf("start SeaweedFS: %w\n%s", err, said)
	}
	t.Cleanup(stop)
	return address, nil
}

func freePorts(n int) (ports []int, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// awaitWrites makes the bucket and writes to it twice: after its first write, SeaweedFS holds the
// others until it is 15 seconds old.
func (s *Server) awaitWrites(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	api, err := minio.New(address, &minio.Options{
		Creds:     credentials.NewStaticV4(s.Config.AccessKeyID, s.Config.SecretAccessKey, ""),
		Region:    region,
		Transport: &http.Transport{DisableKeepAlives: true},
	})
	if err != nil {
		return err
	}
	for {
		err := api.MakeBucket(ctx, filepath.Base(s.Bucket), minio.MakeBucketOptions{})
		if err == nil || minio.ToErrorResponse(err).Code == minio.BucketAlreadyOwnedByYou {
			break
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
	direct := s.Config
	direct.Endpoint = "http://" + address
	client := storage.New(direct)
	defer client.Close()
	probe := storage.Join(s.Bucket, "probe")
	return errors.Join(client.WriteFile(ctx, probe, []byte("1")), client.WriteFile(ctx, probe, []byte("2")), client.Remove(ctx, probe))
}
