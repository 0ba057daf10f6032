package writer

import (
	"ingestd/internal/base/rowcodec"
	"ingestd/record"
)

const (
	minChunk = 512
	maxChunk = 32 << 10
)

// rowBuffer holds rows in their encoded form, so that a partition with few costs little more than
// they do. It grows by chunks, which wastes at most a quarter and never copies.
type rowBuffer struct {
	chunks [][]byte
	size   int64 // the chunks' capacity
}

func (b *rowBuffer) add(row []byte) {
	last := len(b.chunks) - 1
	if last < 0 || cap(b.chunks[last])-len(b.chunks[last]) < len(row) {
		size := max(len(row), min(max(int(b.size/4), minChunk, 2*len(row)), maxChunk))
		b.chunks = append(b.chunks, make([]byte, 0, size))
		b.size += int64(size)
		last++
	}
	b.chunks[last] = append(b.chunks[last], row...)
}

// decodeRows adds encoded rows to batch, and calls full whenever it is large enough to encode.
func decodeRows(batch *record.Batch, encoded []byte, full func() error) error {
	const enough = 2048
	for len(encoded) > 0 {
		var err error
		if encoded, err = rowcodec.Decode(batch, encoded); err != nil {
			return err
		}
		if batch.Len() >= enough {
			if err := full(); err != nil {
				return err
			}
		}
	}
	return nil
}
