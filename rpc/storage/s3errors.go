package storage

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"
)

// maxResultBytes is several times a full page of the longest keys, with every byte escaped.
const maxResultBytes = 16 << 20

func code(err error) string {
	reply, _ := errors.AsType[minio.ErrorResponse](err)
	return reply.Code
}

// refusal explains a failure that would only happen again. It returns nil for one that may pass.
func refusal(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, ErrChanged) {
		return err
	}
	reply, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return nil
	}
	denied := fmt.Errorf("%w: check the S3 credentials and what they may do (%s)", fs.ErrPermission, reply.Code)
	// The code goes before the status, which says less, and nothing if the failure came late.
	switch reply.Code {
	case minio.NoSuchKey:
		return fs.ErrNotExist
	case minio.NoSuchBucket:
		return errors.New("there is no such bucket")
	case minio.PreconditionFailed, minio.InvalidRange:
		return ErrChanged
	case "InternalError", "ServiceUnavailable", "SlowDown", "RequestTimeout", "OperationAborted", "ConditionalRequestConflict",
		"BadDigest", "IncompleteBody", "TemporaryRedirect":
		return nil
	case minio.AccessDenied, "InvalidToken":
		return denied
	case "ExpiredToken", "TokenRefreshRequired":
		return fmt.Errorf("%w: the S3 session token has expired: give keys that last as long as the work", fs.ErrPermission)
	case "RequestTimeTooSkewed":
		return errors.New("this machine's clock is too far from S3's: set it right")
	case "InvalidObjectState":
		return errors.New("it is archived: restore it in S3 first")
	case "PermanentRedirect", minio.AuthorizationHeaderMalformed:
		if reply.Region != "" {
			return fmt.Errorf("the bucket is in the region %.40q: set the S3 region and endpoint to match", reply.Region)
		}
	}
	switch status := reply.StatusCode; {
	case status == http.StatusForbidden:
		return denied
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status == http.StatusTemporaryRedirect,
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented && status != http.StatusInsufficientStorage:
		return nil
	}
	return fmt.Errorf("S3 says %s: %w", cmp.Or(reply.Code, "no"), reply)
}

// checkedReplies lets a status of 200 pass only with a result. S3 sends that status before it has done
// a copy or a completion, and does not vouch for a listing's XML. The library would take any other
// document for an empty listing, or for a copy that has been made.
type checkedReplies struct{ http.RoundTripper }

func (c checkedReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := c.RoundTripper.RoundTrip(request)
	if err != nil || reply.StatusCode != http.StatusOK || !hasResult(request) {
		return reply, err
	}
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxResultBytes))
	if err := errors.Join(err, reply.Body.Close()); err != nil {
		return nil, err
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	switch root := rootOf(body); {
	case root == "Error":
		reply.StatusCode = http.StatusBadRequest // Its code says whether to try again.
	case !strings.Contains(root, "Result"): // Servers differ in the rest of the name.
		return nil, fmt.Errorf("the reply is no result, but %.80q", bytes.TrimSpace(body))
	}
	return reply, nil
}

func hasResult(r *http.Request) bool {
	query := r.URL.Query()
	return r.Method == http.MethodPost || query.Has("list-type") || query.Has("uploads") || r.Header.Get("X-Amz-Copy-Source") != ""
}

func rootOf(document []byte) string {
	for tokens := xml.NewDecoder(bytes.NewReader(document)); ; {
		token, err := tokens.Token()
		if start, ok := token.(xml.StartElement); ok || err != nil {
			return start.Name.Local
		}
	}
}
