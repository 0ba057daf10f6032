package orc

import (
	"encoding/binary"

	"ingestd/format/internal/pool"
)

// maxRunBytes is more than any one run takes: its values, 31 patches and a header.
const maxRunBytes = 8*maxRun + 8*31 + 32

// runReader decodes one run from the start of data into values.
type runReader struct {
	data   []byte
	signed bool
	values []int64
	failed bool
}

func (r *runReader) take(n int) []byte {
	if n > len(r.data) {
		r.failed = true
		return make([]byte, n)
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *runReader) byte() int { return int(r.take(1)[0]) }

func (r *runReader) bigEndian(size int) (u uint64) {
	for _, b := range r.take(size) {
		u = u<<8 | uint64(b)
	}
	return u
}

func (r *runReader) varint() uint64 {
	u, n := binary.Uvarint(r.data)
	r.failed, r.data = r.failed || n <= 0, r.data[max(n, 0):]
	return u
}

func (r *runReader) value(u uint64) int64 {
	if r.signed {
		return unzigzag(u)
	}
	return int64(u)
}

func (r *runReader) progression(n int, first, step int64) {
	r.values = pool.Resize(r.values, n)
	for i := range r.values {
		r.values[i] = first + int64(i)*step
	}
}

func (r *runReader) readBytes() {
	header := int(int8(r.byte()))
	if header >= 0 {
		r.progression(header+3, int64(int8(r.byte())), 0)
		return
	}
	r.values = pool.Resize(r.values, -header)
	for i, b := range r.take(-header) {
		r.values[i] = int64(int8(b))
	}
}

func (r *runReader) readVersion1() {
	header := int(int8(r.byte()))
	if header >= 0 {
		step := int64(int8(r.byte()))
		r.progression(header+3, r.value(r.varint()), step)
		return
	}
	r.values = pool.Resize(r.values, -header)
	for i := range r.values {
		r.values[i] = r.value(r.varint())
	}
}

func (r *runReader) readVersion2() {
	header := r.byte()
	form, code := header&0xC0, header>>1&31
	if form == formShortRepeat {
		r.progression(header&7+3, r.value(r.bigEndian(header>>3+1)), 0)
		return
	}
	r.values = pool.Resize(r.values, header&1<<8+r.byte()+1)
	switch form {
	case formDirect:
		r.unpack(r.values, widths[code])
		for i := 0; r.signed && i < len(r.values); i++ {
			r.values[i] = unzigzag(uint64(r.values[i]))
		}
	case formPatchedBase:
		r.readPatched(widths[code])
	default:
		r.readDeltas(code)
	}
}

func (r *runReader) readDeltas(code int) {
	first := r.value(r.varint())
	step, v := unzigzag(r.varint()), r.values
	if code == 0 || len(v) < 2 {
		r.failed = r.failed || code != 0
		r.progression(len(v), first, step)
		return
	}
	v[0], v[1] = first, first+step
	r.unpack(v[2:], widths[code])
	for i, sign := 2, step>>63|1; i < len(v); i++ {
		v[i] = v[i-1] + v[i]*sign
	}
}

func (r *runReader) readPatched(width int) {
	third, fourth := r.byte(), r.byte()
	baseBytes, patchWidth, gapWidth := third>>5+1, widths[third&31], fourth>>5+1
	stored, sign := r.bigEndian(baseBytes), uint64(1)<<(8*baseBytes-1)
	base := int64(stored &^ sign)
	if stored&sign != 0 {
		base = -base
	}
	r.unpack(r.values, width)
	if patchWidth+gapWidth > 64 {
		r.failed = true
		return
	}
	var memory [31]int64
	patches, at := memory[:fourth&31], uint64(0)
	r.unpack(patches, widths[widthCode(patchWidth+gapWidth)])
	for _, patch := range patches {
		if at += uint64(patch) >> patchWidth; at >= uint64(len(r.values)) {
			r.failed = true
			return
		}
		r.values[at] |= patch & (1<<patchWidth - 1) << width
	}
	for i := range r.values {
		r.values[i] += base
	}
}

// unpack fills dst with values of one of the widths, the highest bit first.
func (r *runReader) unpack(dst []int64, width int) {
	data := r.take((len(dst)*width + 7) / 8)
	for i := range dst {
		// A width over 32 is whole bytes, so each value lies within eight of them.
		bit := i * width
		from := data[bit>>3:]
		if len(from) < 8 {
			var padded [8]byte
			from = padded[:copy(padded[:], from)][:8]
		}
		dst[i] = int64(binary.BigEndian.Uint64(from) << (bit & 7) >> ((64 - width) & 63))
	}
}
