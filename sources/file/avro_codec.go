package file

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// unpack sets block and data.
func (a *avroRecords) unpack(packed []byte, limit int) (err error) {
	switch a.codec {
	case "snappy":
		return a.unpackSnappy(packed, limit)
	case "deflate":
		if a.inflater == nil {
			a.inflater = flate.NewReader(nil)
		}
		if err := a.inflater.(flate.Resetter).Reset(bytes.NewReader(packed), nil); err != nil {
			return err
		}
		return a.unpackStream(a.inflater, limit)
	case "zstandard":
		if a.zstd == nil {
			if a.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err != nil {
				return err
			}
		}
		if err := a.zstd.Reset(bytes.NewReader(packed)); err != nil {
			return err
		}
		return a.unpackStream(a.zstd, limit)
	}
	a.block = a.pool.block(len(packed))
	a.data = a.block.data[:copy(a.block.data, packed)]
	return nil
}

func errBlockTooLarge(limit int) error { return fmt.Errorf("it holds more than %d bytes", limit) }

func (a *avroRecords) unpackStream(r io.Reader, limit int) error {
	a.block = a.pool.block(blockSize)
	for filled := 0; ; {
		n, err := r.Read(a.block.data[filled:])
		filled += n
		switch a.data = a.block.data[:filled]; {
		case filled > limit:
			return errBlockTooLarge(limit)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case filled == len(a.block.data):
			small := a.block
			a.block = a.pool.block(min(4*filled, limit+1))
			copy(a.block.data, a.data)
			a.pool.letGo(small)
		}
	}
}

func (a *avroRecords) unpackSnappy(packed []byte, limit int) error {
	if len(packed) < crc32.Size {
		return io.ErrUnexpectedEOF
	}
	packed, sum := packed[:len(packed)-crc32.Size], binary.BigEndian.Uint32(packed[len(packed)-crc32.Size:])
	size, err := snappy.DecodedLen(packed)
	switch {
	case err != nil:
		return err
	case size > limit:
		return errBlockTooLarge(limit)
	case size > 32*len(packed): // more than Snappy can achieve
		return snappy.ErrCorrupt
	}
	a.block = a.pool.block(size)
	if a.data, err = snappy.Decode(a.block.data, packed); err == nil && crc32.ChecksumIEEE(a.data) != sum {
		return errors.New("its checksum is wrong")
	}
	if a.data == nil {
		a.data = []byte{}
	}
	return err
}
