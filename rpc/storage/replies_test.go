package storage_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/plyard/plyard/rpc/storage"
)

// The tests in this file give the replies that S3 documents and that no local server would.

// A mock has one object, "file", and takes any write. It answers the first request of one kind otherwise.
type mock struct {
	size   int64
	kind   string
	status int
	body   string

	mu     sync.Mutex
	calls  map[string]int
	ranges []string
}

func failure(code string) string { return "<Error><Code>" + code + "</Code></Error>" }

func (m *mock) start(t *testing.T) place {
	m.calls = map[string]int{}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	return place{t, storage.New(storage.Config{Endpoint: server.URL, Region: "here", Keys: storage.Keys{AccessKeyID: "a", SecretAccessKey: "b"}}), "s3://bucket"}
}

func kindOf(r *http.Request) (kind, result string) {
	query, copies := r.URL.Query(), r.Header.Get("X-Amz-Copy-Source") != ""
	switch {
	case query.Has("list-type") && query.Get("prefix") == "":
		return "list", "<ListBucketResult><Contents><Key>file</Key></Contents></ListBucketResult>"
	case query.Has("list-type"):
		return "list", "<ListBucketResult/>"
	case query.Has("uploads"):
		return "begin", "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>"
	case copies && query.Has("partNumber"):
		return "copy part", "<CopyPartResult><ETag>1</ETag></CopyPartResult>"
	case copies:
		return "copy", "<CopyObjectResult><ETag>1</ETag></CopyObjectResult>"
	case r.Method == http.MethodPost:
		return "complete", "<CompleteMultipartUploadResult><Bucket>bucket</Bucket></CompleteMultipartUploadResult>"
	case r.Method == http.MethodDelete && query.Has("uploadId"):
		return "abort", ""
	default:
		return r.Method, ""
	}
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, _ = io.Copy(io.Discard, r.Body)
	kind, result := kindOf(r)
	m.calls[kind]++
	w.Header().Set("ETag", `"1"`)
	w.Header().Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
	w.Header().Set("X-Amz-Bucket-Region", "there")
	switch {
	case kind == m.kind && m.calls[kind] == 1, m.kind == "any":
		w.WriteHeader(m.status)
		result = m.body
	case r.Method == http.MethodDelete:
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodHead && r.URL.Path != "/bucket/file":
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodHead:
		w.Header().Set("Content-Length", strconv.FormatInt(m.size, 10))
	case kind == "copy part":
		m.ranges = append(m.ranges, r.Header.Get("X-Amz-Copy-Source-Range"))
	}
	fmt.Fprint(w, result)
}

func TestAStatusOf200IsBelievedOnlyWithAResult(t *testing.T) {
	for kind, size := range map[string]int64{"list": 1, "copy": 1, "begin": 200 << 20, "copy part": 200 << 20, "complete": 200 << 20} {
		for body, final := range map[string]error{
			"\n " + failure("ServiceUnavailable"): nil, failure("SlowDown"): nil, "   ": nil, "<html>a proxy</html>": nil,
			failure("AccessDenied"): fs.ErrPermission,
		} {
			t.Run(kind+body, func(t *testing.T) {
				t.Parallel()
				m := &mock{size: size, kind: kind, status: http.StatusOK, body: body}
				p := m.start(t)
				found, err := p.Glob(t.Context(), p.at("f*"))
				if err == nil && len(found) == 1 {
					err = p.Rename(t.Context(), p.at("file"), p.at("moved"))
				}
				if moved := m.calls["DELETE"] == 1; !errors.Is(err, final) || moved != (final == nil) || moved && m.calls[kind] < 2 {
					t.Errorf("got %v after %v", err, m.calls)
				}
			})
		}
	}
}

func TestWhatMayPassIsTriedAgain(t *testing.T) {
	t.Parallel()
	for code, status := range map[string]int{
		"InternalError": 500, "SlowDown": 503, "ServiceUnavailable": 503, "RequestTimeout": 400, "BadDigest": 400,
		"OperationAborted": 409, "ConditionalRequestConflict": 409, "TemporaryRedirect": 307,
	} {
		m := &mock{kind: "PUT", status: status, body: failure(code)}
		if p := m.start(t); p.WriteFile(t.Context(), p.at("new"), nil) != nil || m.calls["PUT"] != 2 {
			t.Errorf("%s: %v", code, m.calls)
		}
	}
}

func TestARefusalNamesItsCauseThoughAHEADHasNoBody(t *testing.T) {
	for code, c := range map[string]struct {
		status int
		says   string
	}{
		"ExpiredToken": {400, "token has expired"}, "InvalidToken": {400, "credentials"}, "SignatureDoesNotMatch": {403, "SignatureDoesNotMatch"},
		"RequestTimeTooSkewed": {403, "clock"}, "InvalidObjectState": {403, "archived"},
		"PermanentRedirect": {301, `region "there"`}, "AuthorizationHeaderMalformed": {400, `region "there"`},
	} {
		m := &mock{kind: "any", status: c.status, body: failure(code)}
		p := m.start(t)
		if _, err := p.Stat(t.Context(), p.at("file")); !strings.Contains(fmt.Sprint(err), c.says) || m.calls["HEAD"]+m.calls["list"] > 2 {
			t.Errorf("%s: got %v after %v", code, err, m.calls)
		}
	}
}

func TestALargeCopyKeepsToS3sLimitsOnParts(t *testing.T) {
	t.Parallel()
	for _, size := range []int64{5<<30 + 1, storage.MaxParts * 5 << 30} {
		m := &mock{size: size}
		p := m.start(t)
		p.must(p.Copy(t.Context(), p.at("file"), p.at("copy")))
		var next int64
		for i, asked := range m.ranges {
			var first, last int64
			_, err := fmt.Sscanf(asked, "bytes=%d-%d", &first, &last)
			if length := last + 1 - first; err != nil || first != next || length > 5<<30 || length < 5<<20 && last != size-1 {
				t.Fatalf("part %d of %d bytes is %s", i+1, size, asked)
			}
			next = last + 1
		}
		if next != size || len(m.ranges) > storage.MaxParts || m.calls["copy"] > 0 {
			t.Errorf("%d of %d bytes were copied, with %v", next, size, m.calls)
		}
	}
}

func TestAnAbortIsTriedAgain(t *testing.T) {
	m := &mock{kind: "abort", status: http.StatusServiceUnavailable, body: failure("SlowDown")}
	p := m.start(t)
	w, err := p.Create(t.Context(), p.at("new"))
	p.must(err)
	_, err = w.Write(make([]byte, 9<<20))
	p.must(err)
	if w.Abort(); m.calls["abort"] != 2 {
		t.Error(m.calls)
	}
}

func TestTheLongestKeyIsAKeyLikeAnyOther(t *testing.T) {
	p, longest := new(mock).start(t), strings.Repeat("k", 1024)
	p.lacks(longest)
	p.must(errors.Join(p.WriteFile(t.Context(), p.at(longest), nil), p.RemoveAll(t.Context(), p.at(longest))))
	for key, says := range map[string]string{longest + "k": "at most 1024 bytes", " ": "blank"} {
		if err := p.WriteFile(t.Context(), p.at(key), nil); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
