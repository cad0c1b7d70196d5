//go:build system

package mapreduce_test

import (
	"bufio"
	"math/rand/v2"
	"os"

	"github.com/plyard/plyard/chaos/system/rig"
)

// writeText writes lines of words whose frequencies fall as those of a language do. The same size
// gives the same text.
func (d desk) writeText(name string, size int) {
	const vocabulary = 200_000
	dice := rand.New(rand.NewPCG(1, 1))
	words := make([][]byte, vocabulary)
	for rank := range words {
		for n := rank + 1; n > 0 || dice.IntN(2) == 0; n /= 8 { // The commonest are the shortest.
			words[rank] = append(words[rank], byte('a'+dice.IntN(26)))
		}
	}
	ranks, uses := rand.NewZipf(dice, 1.05, 2, vocabulary-1), make([]uint32, min(size, 1<<22))
	for i := range uses {
		uses[i] = uint32(ranks.Uint64())
	}
	d.write(name, "")
	file := rig.Must(os.Create(d.path(name)))
	w := bufio.NewWriterSize(file, 1<<20)
	for n := 1; size > 0; n++ {
		word, gap := words[uses[dice.IntN(len(uses))]], byte(' ')
		if size -= len(word) + 1; n%12 == 0 || size <= 0 {
			gap = '\n'
		}
		_, _ = w.Write(word) // Flush tells.
		_ = w.WriteByte(gap)
	}
	rig.OK(d, w.Flush())
	rig.OK(d, file.Close())
}
