package steps

import (
	"iter"

	"google.golang.org/protobuf/proto"
)

// pageBytes keeps a message of a list, with one more item of any size, well within what gRPC's
// clients accept by default and within a log entry.
const pageBytes = 256 << 10

// Pages ranges over the views of records, as many at a time as fit a page. No page is empty.
func Pages[R any, V proto.Message](records iter.Seq[R], view func(R) V) iter.Seq[[]V] {
	return func(yield func([]V) bool) {
		var page []V
		size := 0
		for record := range records {
			page = append(page, view(record))
			if size += proto.Size(page[len(page)-1]); size >= pageBytes {
				if !yield(page) {
					return
				}
				page, size = nil, 0
			}
		}
		if len(page) > 0 {
			yield(page)
		}
	}
}
