package queuefile

import (
	"regexp"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/plyard/plyard/rpc/limits"
)

var (
	declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"'>]*)["']`)
	plainSpace       = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ")
)

// decode returns a file as UTF-8 with plain line ends and spaces. A byte-order mark outranks what the file
// declares. Bytes that mean nothing become U+FFFD, which does no harm in a comment, and which no
// name or number accepts.
func (d *draft) decode(file File) string {
	if len(file.Data) > limits.ConfigBytes {
		d.fail(place{file: file.Name}, "it is past the limit on the bytes of a configuration file, which is %d", limits.ConfigBytes)
		return ""
	}
	encoding := unicode.UTF8
	// A declaration that can be read as it stands is not in UTF-16, whatever it says.
	if m := declaredEncoding.FindSubmatch(file.Data); m != nil && !strings.HasPrefix(strings.ToLower(string(m[1])), "utf") {
		var err error
		if encoding, err = htmlindex.Get(string(m[1])); err != nil {
			d.fail(place{file.Name, 1}, "the encoding %.40q is not known: save the file as UTF-8", m[1])
			return ""
		}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), file.Data)
	d.failOn(place{file: file.Name}, "it is not text", err)
	return plainSpace.Replace(strings.ToValidUTF8(string(text), "\uFFFD"))
}
