package parquet

import (
	"bytes"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	meta "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// compressor holds each codec's state, made when it is first needed.
type compressor struct {
	zstd [zstd.SpeedBestCompression + 1]*zstd.Encoder
	gzip *gzip.Writer
	lz4  *lz4.Compressor
}

// compress returns src compressed, in dst's memory if that is large enough.
func (c *compressor) compress(dst, src []byte, s *settings) ([]byte, error) {
	switch s.codec {
	case meta.Zstd:
		return c.compressZstd(dst[:0], src, zstd.EncoderLevelFromZstd(s.zstdLevel))
	case meta.Snappy:
		return s2.EncodeSnappy(resize(dst, s2.MaxEncodedLen(len(src))), src), nil
	case meta.Gzip:
		buffer := bytes.NewBuffer(dst[:0])
		if c.gzip == nil {
			c.gzip = gzip.NewWriter(nil)
		}
		c.gzip.Reset(buffer)
		if _, err := c.gzip.Write(src); err != nil {
			return nil, err
		}
		err := c.gzip.Close()
		return buffer.Bytes(), err
	case meta.Lz4Raw:
		if c.lz4 == nil {
			c.lz4 = new(lz4.Compressor)
		}
		dst = resize(dst, lz4.CompressBlockBound(len(src)))
		n, err := c.lz4.CompressBlock(src, dst)
		return dst[:n], err
	default:
		return append(dst[:0], src...), nil
	}
}

func (c *compressor) compressZstd(dst, src []byte, level zstd.EncoderLevel) ([]byte, error) {
	if len(src) < 128 {
		// Building tables for so little costs more than it saves: make a frame of one stored block.
		block := len(src)<<3 | 1
		return append(append(dst, 0x28, 0xB5, 0x2F, 0xFD, 0x20, byte(len(src)), byte(block), byte(block>>8), 0), src...), nil
	}
	if c.zstd[level] == nil {
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(maxPageBytes), zstd.WithAllLitEntropyCompression(true))
		if err != nil {
			return nil, err
		}
		c.zstd[level] = encoder
	}
	return c.zstd[level].EncodeAll(src, dst), nil
}
