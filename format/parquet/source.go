package parquet

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"ingestd/format"
)

const (
	// tailBytes is read first, in the hope that it holds the footer. A smaller file takes one read.
	tailBytes = 128 << 10
	// readAheadBytes is shared by the requested columns of a row group.
	readAheadBytes = 16 << 20
	minWindowBytes = 32 << 10
	// maxGapBytes of unwanted columns cost less to fetch than another request does.
	maxGapBytes = 256 << 10
)

// source is a file whose end is kept in memory.
type source struct {
	in   format.Input
	size int64
	tail []byte
}

func openSource(in format.Input) (*source, error) {
	s := &source{in: in, size: in.Size()}
	tail := make([]byte, min(max(s.size, 0), tailBytes))
	err := s.read(tail, s.size-int64(len(tail)))
	s.tail = tail
	return s, err
}

// read fills p from a range that lies within the file.
func (s *source) read(p []byte, offset int64) error {
	tailStart := s.size - int64(len(s.tail))
	if before := min(max(tailStart-offset, 0), int64(len(p))); before < int64(len(p)) {
		copy(p[before:], s.tail[offset+before-tailStart:])
		p = p[:before]
	}
	if len(p) == 0 {
		return nil
	}
	n, err := s.in.ReadAt(p, offset)
	if n == len(p) {
		return nil
	}
	if err == nil || errors.Is(err, io.EOF) {
		return corrupt("it ends at byte %d of %d", offset+int64(n), s.size)
	}
	return err
}

// window moves through one column chunk.
type window struct {
	source    *source
	data      []byte // fetched and not yet used
	next, end int64  // the range not yet fetched
	size      int    // of a fetch
	memory    []byte
}

func (w *window) left() int64 { return int64(len(w.data)) + w.end - w.next }

// fill makes data hold n bytes, or all that are left. It may overwrite what data held before.
func (w *window) fill(n int) error {
	kept := len(w.data)
	if kept >= n || w.next == w.end {
		return nil
	}
	w.memory = resize(w.memory, int(min(int64(max(n, w.size)), w.left())))
	copy(w.memory, w.data)
	w.data = w.memory
	offset := w.next
	w.next += int64(len(w.data) - kept)
	return w.source.read(w.data[kept:], offset)
}

func (w *window) discard(n int) {
	held := min(n, len(w.data))
	w.data, w.next = w.data[held:], w.next+int64(n-held)
}

// prefetch sizes the windows to share readAheadBytes. Those that can hold their whole chunk get
// it now, from one read for each cluster of neighbours, in memory, which it returns for reuse.
func prefetch(windows []*window, memory []byte) ([]byte, error) {
	var total int64
	for _, w := range windows {
		total += w.left()
	}
	var whole []*window
	for _, w := range windows {
		w.size = max(minWindowBytes, int(float64(w.left())/float64(total)*readAheadBytes))
		if total <= readAheadBytes || w.left() <= int64(w.size) {
			whole = append(whole, w)
		}
	}
	slices.SortFunc(whole, func(a, b *window) int { return cmp.Compare(a.next, b.next) })
	type cluster struct {
		start, end int64
		members    []*window
	}
	var clusters []cluster
	var size, wasted int64
	for _, w := range whole {
		n := len(clusters)
		if n == 0 || w.next-clusters[n-1].end > min(maxGapBytes, readAheadBytes-wasted) {
			clusters = append(clusters, cluster{start: w.next, end: w.next})
		}
		c := &clusters[len(clusters)-1]
		wasted += max(w.next-c.end, 0)
		size += max(w.end-c.end, 0)
		c.end, c.members = max(c.end, w.end), append(c.members, w)
	}
	memory = resize(memory, int(size))
	room := memory
	for _, c := range clusters {
		if err := c.members[0].source.read(room[:c.end-c.start], c.start); err != nil {
			return memory, err
		}
		for _, w := range c.members {
			w.data, w.next = room[w.next-c.start:w.end-c.start], w.end
		}
		room = room[c.end-c.start:]
	}
	return memory, nil
}
