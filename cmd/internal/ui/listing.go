package ui

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const rowsPerPage = 50

// link leaves out the parameters that are empty.
func link(path string, query url.Values) string {
	query = maps.Clone(query)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return len(values) == 0 || values[0] == "" })
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// A listing is a page of rows as its URL asks for it. Its links change one parameter and keep the rest.
type listing struct {
	path   string
	query  url.Values
	number uint32 // from 1

	Tabs    []tab
	Matches uint64
}

// A tab is one choice of a filter.
type tab struct {
	Name, Link string
	Count      string
	Chosen     bool
}

func readListing(r *http.Request, path string) (listing, error) {
	l := listing{path: path, query: r.URL.Query(), number: 1}
	if text := l.Get("page"); text != "" {
		number, err := strconv.ParseUint(text, 10, 24)
		if err != nil || number == 0 {
			return l, invalid(fmt.Errorf("%.20q is not the number of a page", text))
		}
		l.number = uint32(number)
	}
	l.query.Del("page")
	return l, nil
}

// Get returns a parameter.
func (l listing) Get(name string) string {
	return strings.ToValidUTF8(strings.TrimSpace(l.query.Get(name)), "\uFFFD")
}

// With links to the first page with one parameter changed.
func (l listing) With(name, value string) string {
	query := maps.Clone(l.query)
	query.Set(name, value)
	return link(l.path, query)
}

// Filtered reports whether any parameter narrows the list.
func (l listing) Filtered() bool { return link("", l.query) != "" || l.number > 1 }

func (l listing) skip() uint32 { return (l.number - 1) * rowsPerPage }

// Range says which of the matches the page holds, if it holds any.
func (l listing) Range() string {
	if uint64(l.skip()) >= l.Matches {
		return ""
	}
	return fmt.Sprintf("%s–%s of %s", grouped(l.skip()+1), grouped(min(uint64(l.skip())+rowsPerPage, l.Matches)), grouped(l.Matches))
}

// Previous links to the page before this one, if there is one.
func (l listing) Previous() string {
	if l.number == 1 {
		return ""
	}
	last := (max(l.Matches, 1)-1)/rowsPerPage + 1
	return l.With("page", fmt.Sprint(min(uint64(l.number-1), last)))
}

// Next links to the page after this one, if there is one.
func (l listing) Next() string {
	if uint64(l.skip())+rowsPerPage >= l.Matches {
		return ""
	}
	return l.With("page", fmt.Sprint(l.number+1))
}

// stateNamed reads the parameter "state" as a value of an enum. Absent, it chooses all.
func stateNamed[E ~int32](l listing, prefix string, values map[string]int32) ([]E, error) {
	name := l.Get("state")
	if name == "" {
		return nil, nil
	}
	if number := values[prefix+strings.ToUpper(name)]; number != 0 {
		return []E{E(number)}, nil
	}
	return nil, invalid(fmt.Errorf("%.40q is not a state", name))
}

// countStates makes a tab for all, and one for each state of an enum.
func (l *listing) countStates(prefix string, names map[int32]string, counts map[int32]uint64) {
	var all uint64
	l.Tabs = []tab{{Name: "all", Link: l.With("state", ""), Chosen: l.Get("state") == ""}}
	for number := int32(1); names[number] != ""; number++ {
		name := strings.ToLower(strings.TrimPrefix(names[number], prefix))
		l.Tabs = append(l.Tabs, tab{name, l.With("state", name), grouped(counts[number]), strings.EqualFold(l.Get("state"), name)})
		all += counts[number]
	}
	l.Tabs[0].Count = grouped(all)
}

// onPage picks a page's rows from a list that the cluster gives only whole.
func onPage[R any](l listing, all []R) []R {
	rest := all[min(int(l.skip()), len(all)):]
	return rest[:min(rowsPerPage, len(rest))]
}
