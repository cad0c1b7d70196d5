package records

// A Sorter takes a map's records in any order, and gives them back by partition and key.
type Sorter struct {
	pile
	buffer *Buffer
}

// NewSorter returns a sorter of so many partitions.
func NewSorter(config Config, partitions int) *Sorter {
	return &Sorter{pile{Config: config, partitions: partitions}, NewBuffer(config.MemoryBytes)}
}

// Add copies a record.
func (s *Sorter) Add(partition int, key, value []byte) error {
	for !s.buffer.Add(partition, key, value) {
		if err := s.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) flush() error {
	defer s.buffer.Reset()
	s.buffer.Sort()
	return s.spill(s.buffer.Partition)
}

// Finish follows the last record. If all have fitted in memory, none touches the disk.
func (s *Sorter) Finish() error {
	if len(s.spills) == 0 {
		s.buffer.Sort()
		return nil
	}
	if err := s.flush(); err != nil {
		return err
	}
	s.buffer = nil // The merge needs its memory.
	return s.narrow()
}

// Partition returns one partition of a finished sorter. It can be read any number of times.
func (s *Sorter) Partition(partition int) Stream {
	if s.buffer != nil {
		return s.folded(s.buffer.Partition(partition))
	}
	return s.folded(read(s.spills, partition, nil))
}
