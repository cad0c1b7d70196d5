package ui

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// tailBytes is the most of a log that one request brings.
const tailBytes = 128 << 10

// A logPage holds the end of a log or, for the script, what follows the offset in the parameter "from".
type logPage struct {
	Container *pb.Container
	Stream    string
	Tabs      []tab
	excerpt
	Problem string
}

// An excerpt is a piece of a log that can be shown by itself.
type excerpt struct {
	// Gap tells of what lies between the last excerpt and this one.
	Gap  string
	Text string
	Next int64
}

func logOf(r *http.Request) (ids.Container, pb.LogStream, error) {
	id, err := ids.ParseContainer(r.PathValue("id"))
	if err != nil {
		return "", 0, invalid(err)
	}
	stream := pb.LogStream_value["LOG_STREAM_"+strings.ToUpper(r.PathValue("stream"))]
	if stream == 0 {
		return "", 0, status.Error(codes.NotFound, "a container's logs are stdout and stderr")
	}
	return id, pb.LogStream(stream), nil
}

func (s *Server) log(ctx context.Context, r *http.Request) (page, error) {
	id, stream, err := logOf(r)
	if err != nil {
		return page{}, err
	}
	from, _ := strconv.ParseInt(r.URL.Query().Get("from"), 10, 64) // Without one it is the start.
	body := logPage{Stream: strings.ToLower(wording.Name(stream)), excerpt: excerpt{Next: from}}
	for _, name := range []string{"stdout", "stderr"} {
		body.Tabs = append(body.Tabs, tab{Name: name, Link: fmt.Sprintf("logs/%s/%s", id, name), Chosen: name == body.Stream})
	}
	if body.Container, err = s.client.Container(ctx, id); err != nil {
		return page{}, err
	}
	if body.Container.GetState() != pb.ContainerState_CONTAINER_STATE_ALLOCATED {
		chunk, err := s.client.LogTail(ctx, id, stream, from, tailBytes)
		switch status.Code(err) {
		case codes.OK:
			body.excerpt = excerptOf(chunk, from, body.Container.GetEnding() != nil)
		case codes.DataLoss, codes.FailedPrecondition:
			body.Problem = err.Error()
		default:
			return page{}, err
		}
	}
	return page{template: "log", Section: "apps", Title: body.Stream + " of " + string(id), Body: body}, nil
}

// excerptOf trims a chunk so that it neither begins within a line after a gap, nor ends within a
// character or a CRLF whose rest may be yet to come.
func excerptOf(chunk *pb.LogChunk, from int64, ended bool) (e excerpt) {
	start, data := chunk.GetOffset(), chunk.GetData()
	if start > from {
		if line := bytes.IndexByte(data[:len(data)/2], '\n'); line >= 0 {
			start, data = start+int64(line)+1, data[line+1:]
		}
		e.Gap = wording.Bytes(float64(start-from)) + " not shown"
	} else if start < from {
		e.Gap = "the task has truncated its log"
	}
	for back := 1; !ended && back < utf8.UTFMax && back <= len(data); back++ {
		if last := data[len(data)-back:]; !utf8.FullRune(last) || string(last) == "\r" {
			data = data[:len(data)-back]
			break
		}
	}
	e.Text, e.Next = strings.ReplaceAll(string(data), "\r\n", "\n"), start+int64(len(data))
	return e
}

func (s *Server) downloadLog(w http.ResponseWriter, r *http.Request) {
	id, stream, err := logOf(r)
	begun := false
	begin := func() {
		begun = true
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s.%s.log"`, id, strings.ToLower(wording.Name(stream))))
	}
	if err == nil {
		err = s.client.ReadLog(r.Context(), id, stream, false, func(data []byte, _ int64) error {
			begin()
			_, err := w.Write(data)
			return err
		})
	}
	switch {
	case err == nil:
		begin()
	case begun:
		panic(http.ErrAbortHandler) // The browser must not take a part for the whole.
	default:
		refuse(w, err)
	}
}
