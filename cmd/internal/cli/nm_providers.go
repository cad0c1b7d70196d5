package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/nm"
	"github.com/plyard/plyard/rm/queuefile"
)

const yarnSiteFlag = "yarn-site"

func (s settings) providerScript(script *nm.ProviderScript, of, line string) {
	s.text(&script.Path, of+"-script", "report what this `PROGRAM` prints as "+line)
	s.Var(&listFlag{kind: "ARGS", separator: ",", add: func(arg string) error {
		script.Args = append(script.Args, arg)
		return nil
	}}, of+"-script-args", "give the "+of+" script these arguments, with commas between them")
	s.Var((*intervalFlag)(&script.Interval), of+"-interval", "run the "+of+` script this often, or "once"`)
	s.span(&script.Timeout, of+"-timeout", "give the "+of+" script this long")
}

// An intervalFlag is a spanFlag, or zero for "once".
type intervalFlag time.Duration

func (i *intervalFlag) Type() string   { return (*spanFlag)(i).Type() }
func (i *intervalFlag) String() string { return (*spanFlag)(i).String() }

func (i *intervalFlag) Set(text string) error {
	if strings.EqualFold(strings.TrimSpace(text), "once") {
		*i = 0
		return nil
	}
	return (*spanFlag)(i).Set(text)
}

// readYarnSite takes what is still unset from the yarn-site.xml that the settings name, if any.
func (s settings) readYarnSite(log *slog.Logger) error {
	file := s.Lookup(yarnSiteFlag).Value.String()
	if file == "" {
		return nil
	}
	site, err := queuefile.ReadNode(file)
	if err != nil {
		return err
	}
	for _, warning := range site.Warnings {
		log.Warn(warning)
	}
	return s.takeFromSite(site.Node)
}

func (s settings) takeFromSite(site []queuefile.NodeSetting) error {
	for _, setting := range site {
		if f := s.Lookup(setting.Flag); !f.Changed {
			if err := f.Value.Set(setting.Value); err != nil {
				return fmt.Errorf("%s: %w", setting.From, err)
			}
		}
	}
	return nil
}

// addSiteSettings gives a development cluster's nodes what a yarn-site.xml says, in place of what an
// earlier one said. They get it as flags, so that the file need not stay.
func addSiteSettings(flags map[string]string, site []queuefile.NodeSetting) error {
	for _, setting := range site {
		if err := checkNodeSetting(setting.Flag, setting.Value); err != nil {
			return fmt.Errorf("%s: %w", setting.From, err)
		}
	}
	fromSite := map[string]string{"resource": "", "attributes": "", "label": ""}
	for _, part := range []string{"-script", "-script-args", "-interval", "-timeout"} {
		fromSite["attribute"+part], fromSite["label"+part] = "", ""
	}
	for _, setting := range site {
		if setting.Flag == "resource" {
			setting.Value = strings.TrimSpace(fromSite["resource"] + "\n" + setting.Value)
		}
		fromSite[setting.Flag] = setting.Value
	}
	for name, value := range fromSite {
		if _, given := flags[name]; !given {
			flags[name] = value
		}
	}
	return nil
}

// addOwnSetting reads NODE:NAME=VALUE. An empty value takes the setting away.
func addOwnSetting(extras map[string]local.Extra, text string) error {
	node, setting, _ := strings.Cut(text, ":")
	name, value, has := strings.Cut(setting, "=")
	if !has || !strings.HasPrefix(node, "node-") || node == local.Nodes {
		return errors.New("write it as in node-1:label=gpu")
	}
	if extras[node].Settings == nil {
		extras[node] = local.Extra{Settings: map[string]string{}}
	}
	extras[node].Settings[name] = value
	return checkNodeSetting(name, value)
}

// checkNodeSetting refuses what would keep a node from starting.
func checkNodeSetting(name, value string) error {
	config := nm.Defaults()
	f := nmSettings(&config).Lookup(name)
	if f == nil {
		return fmt.Errorf(`%.80q is no flag of "plyard nm"`, name)
	} else if value == "" {
		return nil
	}
	return errors.Join(f.Value.Set(value), config.CheckTraits())
}
