package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/wait"
)

// callTimeout is how long a frozen master holds a worker up.
const callTimeout = 10 * time.Second

// A master leads to whichever process is the job's master now. Each goroutine has its own copy, so
// that none goes back to a master after it has heard from a later one.
type master struct {
	job     string
	client  *http.Client
	address string
}

func newMaster(job, secret string) (*master, error) {
	tls, err := wire.TLS(secret)
	return &master{job: job, client: &http.Client{Timeout: callTimeout, Transport: &http.Transport{TLSClientConfig: tls}}}, err
}

// call repeats a request until a master answers it.
func call[Reply, Request any](ctx context.Context, m *master, method string, request Request) (Reply, error) {
	body, err := json.Marshal(request)
	for tries := 0; err == nil; tries++ {
		if m.address == "" || tries > 0 {
			if m.address, err = am.FindMaster(ctx); err != nil {
				break
			}
		}
		var reply Reply
		to := url.URL{Scheme: "https", Host: m.address, Path: "/" + method, RawQuery: url.Values{"job": {m.job}}.Encode()}
		if m.post(ctx, to, body, func(d *json.Decoder) error { return d.Decode(&reply) }) == nil {
			return reply, nil
		}
		err = pause(ctx, tries)
	}
	return *new(Reply), err
}

func (m *master) post(ctx context.Context, to url.URL, body []byte, read func(*json.Decoder) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := m.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return read(json.NewDecoder(response.Body))
}

// pause waits after so many failures in a row.
func pause(ctx context.Context, failures int) error {
	wait.For(ctx, wait.Doubled(25*time.Millisecond, failures, time.Second))
	return context.Cause(ctx)
}
