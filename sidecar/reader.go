package sidecar

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"ingestd/format"
	"ingestd/record"
	"ingestd/sidecar/internal/rowcodec"
)

// decompressor is shared by all readers. It never grows the buffer that it is given.
var decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0),
		zstd.WithDecoderMaxWindow(maxBlockSize))
})

// Reader fetches rows by their position, and reads only the blocks that hold them. It keeps the
// last block, so ascending positions read each block once. One goroutine at a time uses it.
type Reader struct {
	in      format.Input
	index   index
	offsets []int64

	loaded int // the block in the fields below, or -1
	frame  []byte
	block  []byte
	starts int // where the rows end and their offsets begin
}

// Open reads a sidecar's footer and index. Callers add the file's name to errors.
func Open(in format.Input) (*Reader, error) {
	x, offsets, err := readIndex(in)
	if err != nil {
		return nil, err
	}
	return &Reader{in: in, index: x, offsets: offsets, loaded: -1}, nil
}

// Rows returns the number of rows in the file.
func (r *Reader) Rows() int64 { return r.index.rows }

// Append adds rows from to to (half-open) to batch. The format does not describe its columns, so
// batch must have every field of the data file, as it was written.
func (r *Reader) Append(batch *record.Batch, from, to int64) error {
	if from < 0 || to > r.index.rows {
		return fmt.Errorf("rows %d to %d are outside a sidecar of %d rows", from, to-1, r.index.rows)
	}
	for from < to {
		block, exact := slices.BinarySearch(r.index.firstRows, from)
		if !exact {
			block--
		}
		if err := r.load(block); err != nil {
			return err
		}
		for end := min(to, r.index.endRow(block)); from < end; from++ {
			if !r.decode(batch, int(from-r.index.firstRows[block])) {
				return corrupt("row %d, in the block at byte %d, does not fit the file's columns", from, r.offsets[block])
			}
		}
	}
	return nil
}

func (r *Reader) decode(batch *record.Batch, row int) bool {
	at := r.starts + 4*row
	start, end := int(binary.LittleEndian.Uint32(r.block[at:])), r.starts
	if at+8 < len(r.block) {
		end = int(binary.LittleEndian.Uint32(r.block[at+4:]))
	}
	if start > end || end > r.starts {
		return false
	}
	rest, err := rowcodec.Decode(batch, r.block[start:end])
	return err == nil && len(rest) == 0
}

func (r *Reader) load(block int) error {
	if r.loaded == block {
		return nil
	}
	r.loaded = -1
	decoder, err := decompressor()
	if err != nil {
		return err
	}
	offset, stored, size := r.offsets[block], int(r.index.stored[block]), int(r.index.sizes[block])
	r.frame = slices.Grow(r.frame[:0], stored)[:stored]
	if err := readAt(r.in, r.frame, offset); err != nil {
		return err
	}
	var header zstd.Header
	if header.Decode(r.frame) != nil || header.HasFCS && header.FrameContentSize != uint64(size) {
		return corrupt("the block at byte %d is not a zstd frame of %d bytes", offset, size)
	}
	// The slack lets the decoder copy whole words, and the next block reuse the buffer.
	if r.block, err = decoder.DecodeAll(r.frame, slices.Grow(r.block[:0], size+1024)); err != nil {
		return corrupt("the block at byte %d: %v", offset, err)
	}
	rows := r.index.endRow(block) - r.index.firstRows[block]
	if len(r.block) != size || int64(binary.LittleEndian.Uint32(r.block[size-4:])) != rows {
		return corrupt("the block at byte %d does not match the index", offset)
	}
	r.loaded, r.starts = block, size-4-4*int(rows)
	return nil
}
