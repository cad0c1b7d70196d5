package ordered

// Ascend visits the keys in rising order, from the first that is not less than start, until visit returns false.
// A nil start is before all keys.
func (m *Map[K, V]) Ascend(start *K, visit func(K, V) bool) {
	if m.root != nil {
		m.ascend(m.root, start, visit)
	}
}

// Descend visits the keys in falling order, from the last that is not greater than start, until visit returns false.
// A nil start is after all keys.
func (m *Map[K, V]) Descend(start *K, visit func(K, V) bool) {
	if m.root != nil {
		m.descend(m.root, start, visit)
	}
}

func (m *Map[K, V]) ascend(n *node[K, V], start *K, visit func(K, V) bool) bool {
	i := 0
	if start != nil && n.isLeaf() {
		i, _ = m.search(n, *start)
	} else if start != nil {
		i = m.childFor(n, *start)
	}
	for ; i < n.size(); i, start = i+1, nil {
		if n.isLeaf() && !visit(n.keys[i], n.values[i]) || !n.isLeaf() && !m.ascend(n.children[i], start, visit) {
			return false
		}
	}
	return true
}

func (m *Map[K, V]) descend(n *node[K, V], start *K, visit func(K, V) bool) bool {
	i := n.size() - 1
	if start != nil {
		if i = m.childFor(n, *start); n.isLeaf() {
			i-- // childFor counts the keys that are not greater.
		}
	}
	for ; i >= 0; i, start = i-1, nil {
		if n.isLeaf() && !visit(n.keys[i], n.values[i]) || !n.isLeaf() && !m.descend(n.children[i], start, visit) {
			return false
		}
	}
	return true
}
