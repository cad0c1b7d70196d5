package launcher

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
)

var (
	reference = regexp.MustCompile(`\$\{?(\w+)`)
	// Every framework ends its command by sending both streams to files in the log folder.
	finalRedirections = regexp.MustCompile(`(\s+[12]?>>?\s*<LOG_DIR>/[\w.-]+)+\s*$`)
)

// What Hadoop's own Java programs need on Java 17.
const addOpens = "--add-opens=java.base/java.lang=ALL-UNNAMED"

func expander(logs string) *strings.Replacer {
	return strings.NewReplacer("{{", "$", "}}", "", "<CPS>", ":", "<LOG_DIR>", logs, "<ADD_OPENS>", addOpens)
}

// script returns the bash script that runs a launch. Values and the command stand between double
// quotes just as they came, because clients escape them for exactly that.
func script(context *hd.LaunchContext, logs string) []byte {
	expand := expander(logs).Replace
	text := []byte("set -e\n")
	pending := maps.Clone(context.GetEnv())
	var export func(name string)
	export = func(name string) {
		value, due := pending[name]
		if !due {
			return
		}
		delete(pending, name)
		value = expand(value)
		for _, used := range reference.FindAllStringSubmatch(value, -1) {
			export(used[1])
		}
		text = fmt.Appendf(text, "export %s=\"%s\"\n", name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		export(name)
	}
	// Without those redirections the streams are the container's own logs, which are capped and outlive a kill.
	command := finalRedirections.ReplaceAllString(strings.Join(context.GetCommand(), " "), "")
	return fmt.Appendf(text, "exec \"$BASH\" -c \"%s\"\n", expand(command))
}
