package fetcher

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"
	"golang.org/x/sys/unix"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
)

const nameNodePort = 8020

func open(url *hd.Url) (_ io.ReadCloser, _ fs.FileInfo, version string, _ error) {
	if url.GetScheme() == "hdfs" {
		file, info, err := openHDFS(url)
		if err != nil {
			return nil, nil, "", err
		}
		return file, info, fmt.Sprint(info.Sys().(*hdfs.FileStatus).GetFileId(), info.ModTime().UnixNano()), nil
	}
	file, err := os.OpenFile(url.GetPath(), os.O_RDONLY|unix.O_NONBLOCK, 0) // A FIFO would wait for a writer.
	if err != nil {
		return nil, nil, "", err
	}
	var stat unix.Stat_t
	info, err := file.Stat()
	if err := errors.Join(err, unix.Fstat(int(file.Fd()), &stat)); err != nil {
		return nil, nil, "", errors.Join(err, file.Close())
	}
	return file, info, fmt.Sprint(stat.Ino, stat.Ctim.Nano()), nil // No account can set the time of a change.
}

// nameNodes returns the addresses for a URL. Its host may be absent, or the name of a pair of NameNodes,
// and then the node's own Hadoop settings list them.
func nameNodes(conf hadoopconf.HadoopConf, url *hd.Url) (addresses []string) {
	if url.GetHost() == "" {
		return conf.Namenodes()
	}
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		if url.GetPort() <= 0 && strings.HasPrefix(key, "dfs.namenode.rpc-address."+url.GetHost()+".") {
			addresses = append(addresses, conf[key])
		}
	}
	if len(addresses) == 0 {
		return []string{net.JoinHostPort(url.GetHost(), strconv.Itoa(int(cmp.Or(max(url.GetPort(), 0), nameNodePort))))}
	}
	return addresses
}

// openHDFS reads as the user that the NodeManager has named.
func openHDFS(url *hd.Url) (io.ReadCloser, fs.FileInfo, error) {
	conf, err := hadoopconf.LoadFromEnvironment()
	if err != nil {
		return nil, nil, err
	}
	options := hdfs.ClientOptionsFromConf(conf)
	options.User = os.Getenv("HADOOP_USER_NAME")
	options.Addresses = nameNodes(conf, url)
	client, err := hdfs.NewClient(options)
	if err != nil {
		return nil, nil, fmt.Errorf("reach HDFS at %s: %w", url.GetHost(), err)
	}
	file, err := client.Open(url.GetPath())
	if err != nil {
		client.Close()
		return nil, nil, err
	}
	return hdfsFile{file, client}, file.Stat(), nil
}

type hdfsFile struct {
	io.ReadCloser
	client *hdfs.Client
}

func (f hdfsFile) Close() error { return cmp.Or(f.ReadCloser.Close(), f.client.Close()) }
