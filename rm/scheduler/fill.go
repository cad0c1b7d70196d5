package scheduler

// A bid is one party's claim on an amount that is shared.
type bid struct {
	weight      float64
	least, most int64
}

// fill shares an amount out as water fills vessels: it finds the level at which each party's weight
// times that level, held between its least and its most, adds up to the whole. As in Hadoop, the
// parts are whole numbers and may exceed the amount by a few, and minima are never scaled down.
func fill(amount int64, bids []bid) []int64 {
	parts := make([]int64, len(bids))
	at := func(level float64) (sum int64) {
		for i, b := range bids {
			parts[i] = min(max(int64(min(b.weight*level, 1<<62)), b.least), b.most)
			sum += parts[i]
		}
		return sum
	}
	const highest = 1 << 100
	amount = min(amount, at(highest))
	if at(0) >= amount {
		return parts
	}
	low, high := 0.0, 1.0
	for at(high) < amount {
		low, high = high, 2*high
	}
	for range 50 {
		if middle := (low + high) / 2; at(middle) < amount {
			low = middle
		} else {
			high = middle
		}
	}
	at(high)
	return parts
}
