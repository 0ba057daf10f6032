package orc

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	meta "github.com/scritchley/orc/proto"

	"ingestd/format/internal/pool"
)

// maxChunkBytes is the most that a chunk's header can describe.
const maxChunkBytes = 1 << 23

var errChunkTooLarge = errors.New("it is larger than the file allows")

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

// decompressor serves all the streams of one file.
type decompressor struct {
	codec meta.CompressionKind
	limit int // on a chunk's size
	block []byte
	flate io.ReadCloser
}

// decompress returns a chunk's contents, which last until the next call.
func (d *decompressor) decompress(src []byte) ([]byte, error) {
	// The spare bytes show a chunk that is too large, and let zstd take its fast path.
	d.block = pool.Extend(d.block[:0], d.limit+16)
	n, err := d.fill(d.block, src)
	if err == nil && n > d.limit {
		err = errChunkTooLarge
	}
	if err != nil {
		return nil, err
	}
	return d.block[:n], nil
}

func (d *decompressor) fill(dst, src []byte) (int, error) {
	switch d.codec {
	case meta.CompressionKind_ZSTD:
		decoder, err := zstdDecoder()
		if err != nil {
			return 0, err
		}
		out, err := decoder.DecodeAll(src, dst[:0:len(dst)])
		return copy(dst, out), err
	case meta.CompressionKind_SNAPPY:
		n, err := s2.DecodedLen(src)
		if err == nil && n <= len(dst) {
			_, err = s2.Decode(dst, src)
		}
		return n, err
	case meta.CompressionKind_LZ4:
		return lz4.UncompressBlock(src, dst)
	default:
		return d.inflate(dst, src)
	}
}

func (d *decompressor) inflate(dst, src []byte) (n int, err error) {
	if resetter, ok := d.flate.(flate.Resetter); ok {
		err = resetter.Reset(bytes.NewReader(src), nil)
	} else {
		d.flate = flate.NewReader(bytes.NewReader(src))
	}
	for more := 0; err == nil && n < len(dst); n += more {
		more, err = d.flate.Read(dst[n:])
	}
	if errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, err
}
