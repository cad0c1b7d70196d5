package hadoop

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// ConfVariable names the folder from which a Hadoop program reads its settings.
const ConfVariable = "HADOOP_CONF_DIR"

const (
	siteFile         = "yarn-site.xml"
	classpathSetting = "yarn.application.classpath"
)

var emptySite = regexp.MustCompile(`^\s*$|<configuration\s*/>`)

// Endpoints returns where Hadoop's clients reach those of the replicas that serve them.
func Endpoints(replicas []*pb.Replica) (endpoints []*hd.Endpoint) {
	for _, r := range replicas {
		if r.GetHadoopAddress() != "" {
			endpoints = append(endpoints, &hd.Endpoint{Address: r.GetHadoopAddress(), RestAddress: r.GetHadoopRestAddress()})
		}
	}
	return endpoints
}

// WriteConf makes a new folder of Hadoop settings that lead to the replicas. It links to every file
// in the folder own, if one is named, and keeps the rest of the yarn-site.xml there. Unless that says
// where containers find Hadoop's classes, they look in classpath.
func WriteConf(dir, own string, replicas []*hd.Endpoint, classpath []string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	site, err := borrow(dir, own)
	if err != nil {
		return fmt.Errorf("read the Hadoop settings that %s names: %w", ConfVariable, err)
	}
	site = emptySite.ReplaceAll(site, []byte("<configuration>\n</configuration>\n"))
	end := bytes.LastIndex(site, []byte("</configuration"))
	if end < 0 {
		return fmt.Errorf("%s does not end with </configuration>: mend it, and save it as UTF-8", filepath.Join(own, siteFile))
	}
	settings := siteSettings(replicas)
	if len(classpath) > 0 && !bytes.Contains(site, []byte(classpathSetting)) {
		settings[classpathSetting] = strings.Join(classpath, ",")
	}
	// Hadoop goes by the last value that it reads.
	var added []byte
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		added = fmt.Appendf(added, "  <property><name>%s</name><value>%s</value></property>\n", name, html.EscapeString(settings[name]))
	}
	return os.WriteFile(filepath.Join(dir, siteFile), slices.Insert(site, end, added...), 0o600)
}

// borrow links to the files in own but for the yarn-site.xml, which it returns.
func borrow(dir, own string) (site []byte, err error) {
	if own == "" {
		return nil, nil
	}
	if own, err = filepath.Abs(own); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(own)
	for _, entry := range entries {
		if entry.Name() != siteFile {
			err = errors.Join(err, os.Symlink(filepath.Join(own, entry.Name()), filepath.Join(dir, entry.Name())))
		}
	}
	if err != nil {
		return nil, err
	}
	if site, err = os.ReadFile(filepath.Join(own, siteFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return bytes.TrimPrefix(site, []byte("\uFEFF")), err
}

func siteSettings(replicas []*hd.Endpoint) map[string]string {
	const rm = "yarn.resourcemanager."
	settings := map[string]string{
		rm + "ha.enabled":                     "true",
		"yarn.client.failover-proxy-provider": "org.apache.hadoop.yarn.client.ConfiguredRMFailoverProxyProvider",
		// Left to itself a client sleeps for 15 to 45 s between replicas, and for 10 s before it tries a node again.
		"yarn.client.failover-sleep-base-ms":                "200",
		"yarn.client.failover-sleep-max-ms":                 "1000",
		"yarn.client.nodemanager-connect.retry-interval-ms": "500",
		// Spark copies every file:// path into its staging folder. One in this view of the same files it
		// leaves where it is, so that the nodes know it again in the next application.
		"fs.viewfs.mounttable." + sharedView + ".linkFallback": "file:///",
	}
	var names []string
	for i, r := range replicas {
		name := fmt.Sprint("plyard", i+1)
		names = append(names, name)
		settings[rm+"hostname."+name] = NodeID(r.GetAddress()).GetHost()
		settings[rm+"address."+name], settings[rm+"scheduler.address."+name] = r.GetAddress(), r.GetAddress()
		if r.GetRestAddress() != "" {
			settings[rm+"webapp.address."+name] = r.GetRestAddress()
		}
	}
	settings[rm+"ha.rm-ids"] = strings.Join(names, ",")
	return settings
}
