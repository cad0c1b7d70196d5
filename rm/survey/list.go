package survey

import (
	"iter"
	"slices"
	"strings"
)

// A list holds a row for each record, side by side in the order of their ids. A search looks at every
// row, which lets it count its matches and find any part of a word. That takes a few nanoseconds a
// row: for most, the trigrams settle it.
type list[ID comparable, D any] struct{ rows []row[ID, D] }

type row[ID comparable, D any] struct {
	trigrams trigrams
	class    int32 // what matches are counted by; 0 once the record is gone
	id       ID
	text     string // in lower case
	detail   *D
}

// classes is more than the values of any enum that rows are counted by.
const classes = 8

func (r *row[ID, D]) setText(parts ...string) {
	r.text = strings.ToLower(strings.Join(parts, " "))
	r.trigrams = trigramsOf(r.text)
}

// update has read bring the rows of some distinct ids up to date. A new row has only its id.
func (l *list[ID, D]) update(changed []ID, compare func(a, b ID) int, read func(*row[ID, D])) {
	var added []row[ID, D]
	gone := false
	for _, id := range changed {
		if i, found := slices.BinarySearchFunc(l.rows, id, func(r row[ID, D], id ID) int { return compare(r.id, id) }); found {
			read(&l.rows[i])
			gone = gone || l.rows[i].class == 0
			continue
		}
		r := row[ID, D]{id: id}
		if read(&r); r.class != 0 {
			added = append(added, r)
		}
	}
	if gone {
		l.rows = slices.DeleteFunc(l.rows, func(r row[ID, D]) bool { return r.class == 0 })
	}
	byID := func(a, b row[ID, D]) int { return compare(a.id, b.id) }
	slices.SortFunc(added, byID)
	atEnd := len(added) == 0 || len(l.rows) == 0 || byID(l.rows[len(l.rows)-1], added[0]) < 0
	if l.rows = append(l.rows, added...); !atEnd {
		slices.SortFunc(l.rows, byID)
	}
}

// A Page is the outcome of a search.
type Page[ID any] struct {
	IDs     []ID
	Matches uint64
	// Counts holds, by class, how many would match if every class were wanted.
	Counts map[int32]uint64
}

type query[D any] struct {
	text        string
	wanted      [classes]bool
	passes      func(*D) bool // may be nil
	skip, limit uint32
	backwards   bool
}

// anyOf wants some classes, or all if it is given none.
func anyOf[E ~int32](values []E) (wanted [classes]bool) {
	for class := range wanted {
		wanted[class] = len(values) == 0 || slices.Contains(values, E(class))
	}
	return wanted
}

func (l *list[ID, D]) search(q query[D]) Page[ID] {
	words := strings.Fields(strings.ToLower(q.text))
	needed := trigramsOf(words...)
	var page Page[ID]
	var counts [classes]uint64
	for i := range l.rows {
		if q.backwards {
			i = len(l.rows) - 1 - i
		}
		r := &l.rows[i]
		if !r.trigrams.cover(&needed) || !containsAll(r.text, words) || q.passes != nil && !q.passes(r.detail) {
			continue
		}
		if counts[r.class]++; !q.wanted[r.class] {
			continue
		}
		if page.Matches++; page.Matches > uint64(q.skip) && len(page.IDs) < int(q.limit) {
			page.IDs = append(page.IDs, r.id)
		}
	}
	page.Counts = map[int32]uint64{}
	for class, n := range counts {
		if n > 0 {
			page.Counts[int32(class)] = n
		}
	}
	return page
}

func containsAll(text string, words []string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

// trigrams has a bit for the hash of each run of three bytes in a text. A text that lacks one of a
// word's bits does not contain the word.
type trigrams [4]uint64

func trigramsOf(texts ...string) (t trigrams) {
	for _, text := range texts {
		for i := 2; i < len(text); i++ {
			bit := (uint32(text[i-2])<<16 | uint32(text[i-1])<<8 | uint32(text[i])) * 0x9e3779b1 >> 24
			t[bit/64] |= 1 << (bit % 64)
		}
	}
	return t
}

func (t *trigrams) cover(u *trigrams) bool {
	return u[0]&^t[0]|u[1]&^t[1]|u[2]&^t[2]|u[3]&^t[3] == 0
}

func idsOf[R, ID any](records iter.Seq[R], id func(R) ID) (all []ID) {
	for record := range records {
		all = append(all, id(record))
	}
	return all
}
