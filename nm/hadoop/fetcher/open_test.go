package fetcher

import (
	"fmt"
	"testing"

	"github.com/colinmarc/hdfs/v2/hadoopconf"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
)

func TestAnHDFSURLNamesItsOwnNameNodes(t *testing.T) {
	conf := hadoopconf.HadoopConf{"dfs.namenode.rpc-address.pair.a": "a:1", "dfs.namenode.rpc-address.pair.b": "b:1"}
	for want, url := range map[string]*hd.Url{"[a:1 b:1]": {Host: "pair"}, "[other:8020]": {Host: "other", Port: -1}, "[pair:9]": {Host: "pair", Port: 9}} {
		if got := fmt.Sprint(nameNodes(conf, url)); got != want {
			t.Errorf("%v leads to %s, want %s", url, got, want)
		}
	}
}
