package yarn

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// logHeading returns the line that names a container, and Hadoop's word for where its logs are.
func logHeading(k *pb.Container) (heading, place string) {
	if isComplete(k) {
		return "Container: " + k.GetId() + " on " + nodeFolder(k), "AGGREGATED"
	}
	return "Container: " + k.GetId() + " on " + k.GetNodeAddress(), "LOCAL"
}

func lastModified(k *pb.Container) string { return date(cmp.Or(k.GetFinishTime(), timestamppb.Now())) }

func (c *call) listLoggedContainers() error {
	app, containers, err := c.loggedContainers()
	if err != nil {
		return err
	}
	if hasEnded(app) {
		c.linef("Application State: Completed.")
	} else {
		c.linef("Application State: Running.")
	}
	for _, k := range containers {
		heading, _ := logHeading(k)
		c.linef("%s", heading)
	}
	return nil
}

func (c *call) listLoggedNodes() error {
	_, containers, err := c.loggedContainers()
	if err != nil {
		return err
	}
	var nodes []string
	for _, k := range containers {
		nodes = append(nodes, nodeFolder(k))
	}
	for _, node := range append(distinct(nodes), "") {
		c.linef("%s", node)
	}
	return nil
}

func (c *call) listLogs() error {
	streams, err := c.chosenLogs()
	if err != nil {
		return err
	}
	_, containers, err := c.loggedContainers()
	if err != nil {
		return err
	}
	row := c.table(30, 30, 30, 30)
	for _, k := range containers {
		heading, place := logHeading(k)
		c.linef("%s", heading)
		c.linef("%s", strings.Repeat("=", len(heading)))
		row("LogFile", "LogLength", "LastModificationTime", "LogAggregationType")
		c.linef("%s", strings.Repeat("=", 2*len(heading)))
		for _, stream := range streams {
			length := storedLog(k, stream).GetSizeBytes()
			if !isComplete(k) {
				if length, err = c.copyLog(io.Discard, k, stream); err != nil {
					return err
				}
			}
			row(logName(stream), digits(length), lastModified(k), place)
		}
	}
	return nil
}

func (c *call) copyLog(to io.Writer, k *pb.Container, stream pb.LogStream) (length int64, err error) {
	err = c.cluster.ReadLog(c.ctx, ids.Container(k.GetId()), stream, false, func(data []byte, dropped int64) error {
		if dropped > 0 {
			c.Notify(fmt.Sprintf("the size cap dropped %d bytes of the %s of %s", dropped, logName(stream), k.GetId()))
		}
		length += int64(len(data))
		_, err := to.Write(data)
		return err
	})
	return length, err
}

// A logPrinter passes each log through a file, because its length comes before it and it may still grow.
type logPrinter struct {
	*call
	spool   *os.File
	streams []pb.LogStream
	size    int64
	lost    int
}

func (c *call) printLogs() error {
	size, badSize := c.number("size", math.MaxInt64, -math.MaxInt64, math.MaxInt64)
	streams, badNames := c.chosenLogs()
	if err := cmp.Or(badSize, badNames); err != nil {
		return err
	}
	_, containers, err := c.loggedContainers()
	if err == nil {
		err = c.checkLogSize(containers, streams, size)
	}
	if err != nil {
		return err
	}
	spool, err := os.CreateTemp("", "plyard-log-")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil { // Now, so that no signal can leave it behind.
		return err
	}
	p := logPrinter{call: c, spool: spool, streams: streams, size: size}
	for _, k := range containers {
		if err := p.deliver(k); err != nil {
			return err
		}
	}
	if p.lost > 0 {
		return fmt.Errorf("%d of the logs could not be read to the end", p.lost)
	}
	return nil
}

func (p *logPrinter) deliver(k *pb.Container) error {
	if !p.has("out") {
		return p.print(p.page, k)
	}
	dir := filepath.Join(p.value("out"), nodeFolder(k))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, k.GetId()))
	if err != nil {
		return err
	}
	return errors.Join(p.print(page{bufio.NewWriter(file)}, k), file.Close())
}

func (p *logPrinter) print(to page, k *pb.Container) error {
	heading, place := logHeading(k)
	for _, stream := range p.streams {
		length, err := p.copyLog(io.NewOffsetWriter(p.spool, 0), k, stream)
		if status.Code(err) == codes.DataLoss {
			p.lost++
			p.Notify(err.Error())
		} else if err != nil {
			return err
		}
		fmt.Fprintf(to.out, "%s\nLogAggregationType: %s\n%s\nLogType:%s\nLogLastModifiedTime:%s\nLogLength:%d\nLogContents:\n",
			heading, place, strings.Repeat("=", len(heading)), logName(stream), lastModified(k), length)
		from, count := int64(0), min(max(p.size, -p.size), length)
		if p.size < 0 {
			from = length - count
		}
		if _, err := io.Copy(to.out, io.NewSectionReader(p.spool, from, count)); err != nil {
			return err
		}
		end := "End of LogType:" + logName(stream)
		if isComplete(k) {
			fmt.Fprintf(to.out, "\n%s\n", end)
		} else {
			fmt.Fprintf(to.out, "%s.This log file belongs to a running container (%s) and so may not be complete.\n", end, k.GetId())
		}
		fmt.Fprintf(to.out, "%s\n\n", strings.Repeat("*", len(end)+50))
	}
	return to.out.Flush()
}
