package avro

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// The codecs that can be written, by their Avro names.
const (
	Null    = "null"
	Deflate = "deflate"
	Snappy  = "snappy"
	Zstd    = "zstandard"
)

// Coders are costly to make, so all files share them. None starts a goroutine, and the options are valid.
var (
	zstdDecoder, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlockBytes))
	zstdEncoders   = sync.Pool{New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithWindowSize(2*blockBytes), zstd.WithLowerEncoderMem(true))
		return w
	}}
	flateEncoders = sync.Pool{New: func() any {
		w, _ := flate.NewWriter(nil, flate.BestSpeed)
		return w
	}}
)

type resettable interface {
	io.WriteCloser
	Reset(io.Writer)
}

func compress(codec string, out *bytes.Buffer, block []byte) error {
	pool := &zstdEncoders
	switch codec {
	case Null:
		out.Write(block)
		return nil
	case Snappy:
		out.Write(binary.BigEndian.AppendUint32(snappy.Encode(nil, block), crc32.ChecksumIEEE(block)))
		return nil
	case Deflate:
		pool = &flateEncoders
	}
	w, _ := pool.Get().(resettable)
	defer pool.Put(w)
	w.Reset(out)
	_, err := w.Write(block)
	return errors.Join(err, w.Close())
}

// decompress returns a block in memory of its own. The hint guesses its size.
func decompress(codec string, data []byte, hint int) ([]byte, error) {
	switch codec {
	case Null, "":
		return bytes.Clone(data), nil
	case Zstd:
		return zstdDecoder.DecodeAll(data, make([]byte, 0, hint))
	case Snappy:
		return decompressSnappy(data)
	case Deflate:
		return readBlock(flate.NewReader(bytes.NewReader(data)))
	case "bzip2":
		return readBlock(bzip2.NewReader(bytes.NewReader(data)))
	default:
		return nil, fmt.Errorf("the codec %q is not supported; set manifest.compression to zstd and rewrite the manifests", codec)
	}
}

var errBlockTooLarge = fmt.Errorf("a block is larger than %d bytes", maxBlockBytes)

func readBlock(r io.Reader) ([]byte, error) {
	block, err := io.ReadAll(io.LimitReader(r, maxBlockBytes+1))
	if len(block) > maxBlockBytes {
		return nil, errBlockTooLarge
	}
	return block, err
}

func decompressSnappy(data []byte) ([]byte, error) {
	end := len(data) - crc32.Size
	if end < 0 {
		return nil, io.ErrUnexpectedEOF
	}
	if n, err := snappy.DecodedLen(data[:end]); err == nil && n > maxBlockBytes {
		return nil, errBlockTooLarge
	}
	block, err := snappy.Decode(nil, data[:end])
	if err == nil && crc32.ChecksumIEEE(block) != binary.BigEndian.Uint32(data[end:]) {
		return nil, errors.New("a block's checksum is wrong")
	}
	return block, err
}
