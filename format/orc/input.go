package orc

import (
	meta "github.com/scritchley/orc/proto"

	"ingestd/format/internal/fetch"
	"ingestd/format/internal/pool"
)

// plainChunkBytes of a file that is not compressed are taken at a time.
const plainChunkBytes = 64 << 10

// input reads one stream of a stripe.
type input struct {
	layout   layout
	version1 bool   // of the integer encoding
	name     string // for errors
	codec    *decompressor
	window   fetch.Window

	data     []byte  // decompressed and not yet used
	run      []int64 // decoded and not yet used
	bits     byte    // the low bitCount of them are not yet used
	bitCount int

	memory    []byte
	runMemory []int64
}

// reset moves to a range that lies within the file.
func (in *input) reset(f *file, name string, layout layout, r span) {
	in.window.Reset(f.source, r.offset, r.length)
	in.name, in.layout, in.codec = name, layout, &f.codec
	in.data, in.run, in.bitCount = nil, nil, 0
}

func (in *input) corrupt(what string) error { return corrupt("%s %s", in.name, what) }

func (in *input) short() error { return in.corrupt("ends too soon") }

// finished reports whether all was read but the bits that pad a byte.
func (in *input) finished() bool {
	return len(in.data) == 0 && len(in.run) == 0 && in.window.Left() == 0
}

// fill makes data hold n bytes, or all that are left.
func (in *input) fill(n int) error {
	for len(in.data) < n && in.window.Left() > 0 {
		kept := copy(in.memory[:cap(in.memory)], in.data)
		chunk, err := in.nextChunk()
		if err != nil {
			return err
		}
		in.memory = append(in.memory[:kept], chunk...)
		in.data = in.memory
	}
	return nil
}

func (in *input) nextChunk() ([]byte, error) {
	if in.codec.codec == meta.CompressionKind_NONE {
		return in.stored(int(min(in.window.Left(), plainChunkBytes)))
	}
	h, err := in.stored(chunkHeaderBytes)
	if err != nil {
		return nil, err
	}
	header := int(h[0]) | int(h[1])<<8 | int(h[2])<<16
	chunk, err := in.stored(header >> 1)
	if err != nil || header&1 == 1 {
		return chunk, err
	}
	if chunk, err = in.codec.decompress(chunk); err != nil {
		return nil, in.corrupt("has a damaged chunk: " + err.Error())
	}
	return chunk, nil
}

// stored returns the next n bytes of the file, which last until the next call.
func (in *input) stored(n int) ([]byte, error) {
	if int64(n) > in.window.Left() {
		return nil, in.short()
	}
	if err := in.window.Fill(n); err != nil {
		return nil, err
	}
	defer in.window.Discard(n)
	return in.window.Data[:n], nil
}

// appendBytes adds the next n bytes to dst, which grows only as they prove to exist.
func (in *input) appendBytes(dst []byte, n int) ([]byte, error) {
	for n > 0 {
		if err := in.fill(1); err != nil {
			return dst, err
		}
		if len(in.data) == 0 {
			return dst, in.short()
		}
		k := min(n, len(in.data))
		dst, in.data, n = append(dst, in.data[:k]...), in.data[k:], n-k
	}
	return dst, nil
}

// readNumbers fills dst from runs of integers or bytes.
func (in *input) readNumbers(dst []int64) error {
	for len(dst) > 0 {
		if len(in.run) == 0 {
			if err := in.nextRun(); err != nil {
				return err
			}
		}
		n := copy(dst, in.run)
		dst, in.run = dst[n:], in.run[n:]
	}
	return nil
}

func (in *input) nextRun() error {
	if err := in.fill(maxRunBytes); err != nil {
		return err
	}
	if len(in.data) == 0 {
		return in.short()
	}
	r := runReader{data: in.data, signed: in.layout == signedRuns, values: in.runMemory}
	switch {
	case in.layout == byteRuns || in.layout == bitRuns:
		r.readBytes()
	case in.version1:
		r.readVersion1()
	default:
		r.readVersion2()
	}
	if r.failed {
		return in.corrupt("has a malformed run")
	}
	in.data, in.run, in.runMemory = r.data, r.values, r.values
	return nil
}

// readBits fills dst with zeros and ones.
func (in *input) readBits(dst []int64) error {
	for i := range dst {
		if in.bitCount == 0 {
			var next [1]int64
			if err := in.readNumbers(next[:]); err != nil {
				return err
			}
			in.bits, in.bitCount = byte(next[0]), 8
		}
		in.bitCount--
		dst[i] = int64(in.bits >> in.bitCount & 1)
	}
	return nil
}

// positionCount returns how many numbers of a row index entry are the stream's.
func positionCount(codec meta.CompressionKind, layout layout) int {
	n := 1
	for _, more := range [...]bool{codec != meta.CompressionKind_NONE, layout != plain, layout == bitRuns} {
		if more {
			n++
		}
	}
	return n
}

// seek passes over what lies before a row group, given its positions but the first, where the
// stream was reset to: bytes of the chunk, values of the run, and bits of the byte.
func (in *input) seek(positions []uint64) error {
	if len(positions) > 0 && in.codec.codec != meta.CompressionKind_NONE {
		n := int(min(positions[0], maxChunkBytes))
		if err := in.fill(n); err != nil {
			return err
		}
		if positions[0] > uint64(len(in.data)) {
			return in.corrupt("is shorter than its index says")
		}
		in.data, positions = in.data[n:], positions[1:]
	}
	for i, n := range positions {
		if n > 2*maxRun {
			return in.corrupt("has a malformed index")
		}
		read := [...]func([]int64) error{in.readNumbers, in.readBits}[i]
		if err := read(pool.Resize[int64](nil, int(n))); err != nil {
			return err
		}
	}
	return nil
}
