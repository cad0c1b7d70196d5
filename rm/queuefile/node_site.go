package queuefile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/rm/spelling"
	"github.com/plyard/plyard/rpc/resources"
)

const nodePrefix = "yarn.nodemanager."

// A NodeSetting is a flag of "plyard nm", as a yarn-site.xml sets it.
type NodeSetting struct {
	Flag, Value string
	// From is the file and line, for a message.
	From string
}

// ReadNode reads a NodeManager's attributes, label and resources from a yarn-site.xml. The result has no Config.
func ReadNode(yarnSite string) (Result, error) {
	site, err := open(yarnSite)
	if err != nil {
		return Result{}, err
	}
	return ParseNode(*site)
}

// ParseNode is [ReadNode] for a file that is in memory.
func ParseNode(site File) (Result, error) {
	d := newDraft()
	d.readSite(site)
	settings := d.readNodeSite()
	if d.failed() {
		return Result{}, d.err
	}
	// The rest of the file is for the ResourceManager, or for other parts of Hadoop.
	var others []string
	known := slices.Sorted(maps.Keys(d.properties.globalKeys))
	for _, p := range d.properties.under("") {
		if p.used || len(others) > mostWarnings {
			continue
		} else if near := spelling.Mistyped(p.name, known); near != "" {
			d.warn(p.at, "unknown key %.300q is ignored%s", p.name, didYouMean("%s", near))
		} else if rest, ours := strings.CutPrefix(p.name, nodePrefix); ours {
			others = append(others, rest)
		}
	}
	if len(others) > 0 {
		d.warn(place{file: site.Name}, "these keys under %s are not acted on: %.2000s", nodePrefix, strings.Join(others, ", "))
	}
	return Result{Warnings: d.sortedWarnings(), Node: settings}, nil
}

type nodeSite struct {
	*draft
	settings []NodeSetting
}

// set gives a flag a key's value, as convert turns it. An empty result leaves the flag alone.
func (n *nodeSite) set(flag, key string, convert func(string) (string, error)) bool {
	var value string
	at, found := n.global(nodePrefix).read(key, func(text string) (err error) { value, err = convert(text); return err })
	if value != "" {
		n.settings = append(n.settings, NodeSetting{flag, value, at.says(nodePrefix + key)})
	}
	return found
}

func asItIs(text string) (string, error) { return text, nil }

func (d *draft) readNodeSite() []NodeSetting {
	n := &nodeSite{draft: d}
	n.set("memory", "resource.memory-mb", unlessDetected(resources.Memory))
	n.set("vcores", "resource.cpu-vcores", unlessDetected(resources.VCores))
	for name := range d.properties.under(nodePrefix + "resource-type.") {
		resource, err := hadoopResource(name)
		flag, before := "resource", resource+"="
		if resource == resources.Memory || resource == resources.VCores {
			flag, before = resource, ""
		}
		n.set(flag, "resource-type."+name, func(text string) (string, error) {
			amount, bad := hadoopAmount(resource, text)
			return fmt.Sprint(before, amount), cmp.Or(err, bad)
		})
	}
	const gpus = "resource-plugins.gpu.allowed-gpu-devices"
	if p := d.global(nodePrefix).find(gpus); p != nil && strings.EqualFold(strings.TrimSpace(p.value), "auto") {
		d.ignoreProperty(p, "GPUs are not detected, so list them")
	} else {
		n.set("resource", gpus, gpuDevices)
	}
	n.readProvider("node-attributes.", "attribute", "attributes", "configured-node-attributes")
	n.readProvider("node-labels.", "label", "label", "configured-node-partition")
	return n.settings
}

// unlessDetected takes -1 as Hadoop does, for what the machine has.
func unlessDetected(resource string) func(string) (string, error) {
	return func(text string) (string, error) {
		if text == "-1" {
			return "", nil
		}
		amount, err := hadoopAmount(resource, text)
		return fmt.Sprint(amount), err
	}
}

// gpuDevices reads "index:minor,index:minor".
func gpuDevices(text string) (string, error) {
	list := resources.GPU + "="
	for _, device := range commaList(text) {
		index, _, _ := strings.Cut(device, ":")
		list += index + ","
	}
	return list, nil
}

func (n *nodeSite) readProvider(keys, of, configuredFlag, configuredKey string) {
	site, kind := n.global(nodePrefix+keys), ""
	at, _ := site.read("provider", func(text string) error {
		switch class := strings.ToLower(simpleName(text)); {
		case class == "config" || strings.HasPrefix(class, "configurationnode"):
			kind = "config"
		case class == "script" || strings.HasPrefix(class, "scriptbasednode"):
			kind = "script"
		default:
			return fmt.Errorf("%.200q is neither config nor script: no Java class is loaded, so have a script print what it provides", text)
		}
		return nil
	})
	switch kind {
	case "config":
		n.set(configuredFlag, keys+"provider."+configuredKey, asItIs)
	case "script":
		if !n.set(of+"-script", keys+"provider.script.path", asItIs) {
			n.fail(at, "the provider is a script, and %sprovider.script.path is not set", site.prefix)
		}
		n.set(of+"-script-args", keys+"provider.script.opts", asItIs)
		n.setTime(of+"-interval", keys+"provider.fetch-interval-ms", 10*time.Minute, "once")
		n.setTime(of+"-timeout", keys+"provider.fetch-timeout-ms", 20*time.Minute, "24h")
	}
	site.ignore("resync-interval-ms", "a change is sent at once, and is kept in Raft")
	for _, key := range []string{configuredKey, "script.path", "script.opts", "fetch-interval-ms", "fetch-timeout-ms"} {
		site.ignore("provider."+key, site.prefix+"provider is "+cmp.Or(kind, "not set"))
	}
}

// setTime reads milliseconds, of which 0 or less means never.
func (n *nodeSite) setTime(flag, key string, fallback time.Duration, never string) {
	found := n.set(flag, key, func(text string) (string, error) {
		ms, err := parseWhole(text, math.MinInt64, math.MaxInt64)
		if err != nil {
			return "", errors.New("give a whole number of milliseconds")
		} else if ms <= 0 || ms > (365*24*time.Hour).Milliseconds() {
			return never, nil
		}
		return (time.Duration(ms) * time.Millisecond).String(), nil
	})
	if !found {
		n.settings = append(n.settings, NodeSetting{Flag: flag, Value: fallback.String()})
	}
}
