package parquet

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"ingestd/format/internal/pool"
)

// appendWords adds values in the PLAIN encoding, of 4 or 8 bytes each.
func appendWords(dst []byte, words []int64, size int) []byte {
	start := len(dst)
	dst = slices.Grow(dst, len(words)*size+4)
	room := dst[start:cap(dst)]
	for i, v := range words {
		binary.LittleEndian.PutUint64(room[i*size:], uint64(v))
	}
	return dst[:start+len(words)*size]
}

// appendPacked adds values of width bits each, lowest bit first, and zeros up to a multiple of 8 values.
func appendPacked[T pool.Word](dst []byte, values []T, width int) []byte {
	start, size := len(dst), (len(values)+7)/8*width
	dst = slices.Grow(dst, size+8)
	room := dst[start : start+size+8]
	var held uint64
	at, used, step := 0, uint(0), uint(width)
	for _, v := range values {
		held |= uint64(v) << (used & 63)
		if used += step; used >= 64 {
			binary.LittleEndian.PutUint64(room[at:], held)
			at, used = at+8, used-64
			held = uint64(v) >> 1 >> ((step - used - 1) & 63)
		}
	}
	binary.LittleEndian.PutUint64(room[at:], held)
	clear(room[at+8:])
	return dst[:start+size]
}

func appendRun(dst []byte, value uint32, n, width int) []byte {
	dst = binary.AppendUvarint(dst, uint64(n)<<1)
	return binary.LittleEndian.AppendUint32(dst, value)[:len(dst)+(width+7)/8]
}

// appendHybrid adds values in Parquet's mix of runs and packed groups of 8.
func appendHybrid[T uint8 | int32](dst []byte, values []T, width int) []byte {
	const maxPacked = 8 * 512 // readers unpack each stretch whole
	// A shorter run saves less than its header costs.
	shortest := max(16, 64/width)
	packed := 0 // where the values not yet added begin
	for i := 0; i < len(values); {
		end, first := i, values[i]
		if i+shortest <= len(values) && values[i+shortest-1] == first {
			for end < len(values) && values[end] == first {
				end++
			}
		}
		if end-i >= shortest {
			dst = appendRun(appendGroups(dst, values[packed:i], width), uint32(first), end-i, width)
			packed, i = end, end
		} else if i += 8; i-packed == maxPacked && i <= len(values) {
			dst, packed = appendGroups(dst, values[packed:i], width), i
		}
	}
	return appendGroups(dst, values[packed:], width)
}

func appendGroups[T uint8 | int32](dst []byte, values []T, width int) []byte {
	if len(values) == 0 {
		return dst
	}
	return appendPacked(binary.AppendUvarint(dst, uint64(len(values)+7)/8<<1|1), values, width)
}

// appendDeltas adds one or more integers of 4 or 8 bytes in the DELTA_BINARY_PACKED encoding.
func appendDeltas(dst []byte, words []int64, size int) []byte {
	const block, parts, part = 128, 4, 32
	dst = binary.AppendUvarint(append(binary.AppendUvarint(dst, block), parts), uint64(len(words)))
	dst = binary.AppendVarint(dst, words[0])
	wrap := uint(64-8*size) & 63 // differences overflow as the stored type does
	var deltas [block]int64
	for previous, rest := words[0], words[1:]; len(rest) > 0; {
		n, least := min(block, len(rest)), int64(math.MaxInt64)
		for i, v := range rest[:n] {
			delta := (v - previous) << wrap >> wrap
			deltas[i&(block-1)], least, previous = delta, min(least, delta), v
		}
		for i := n; i < block; i++ {
			deltas[i] = least
		}
		dst = append(binary.AppendVarint(dst, least), 0, 0, 0, 0)
		widths := len(dst) - parts
		for k := 0; k*part < n; k++ {
			values, union := (*[part]int64)(deltas[k*part:]), int64(0)
			for i := range values {
				values[i] -= least
				union |= values[i]
			}
			width := bits.Len64(uint64(union))
			dst[widths+k] = byte(width)
			dst = appendPacked(dst, values[:], width)
		}
		rest = rest[n:]
	}
	return dst
}

// commonPrefix returns how many bytes two strings start with alike.
func commonPrefix(a, b []byte) int {
	n, i := min(len(a), len(b)), 0
	for ; i < n && i+8 <= min(cap(a), cap(b)); i += 8 {
		if differing := binary.LittleEndian.Uint64(a[i:i+8]) ^ binary.LittleEndian.Uint64(b[i:i+8]); differing != 0 {
			return min(n, i+bits.TrailingZeros64(differing)/8)
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return min(n, i)
}

// cutString takes the first of some plainly encoded strings.
func cutString(plain []byte) (first, rest []byte) {
	end := 4 + int(binary.LittleEndian.Uint32(plain))
	return plain[4:end], plain[end:]
}

// sharesPrefixes reports whether a third of the bytes of the first few plainly encoded strings
// repeat the string before, as those of URLs, paths and generated ids do.
func sharesPrefixes(plain []byte) bool {
	const sample = 32
	var previous, v []byte
	shared, total := 0, 0
	for range sample {
		if len(plain) == 0 {
			return false
		}
		v, plain = cutString(plain)
		shared, total, previous = shared+commonPrefix(previous, v), total+len(v), v
	}
	return 3*shared > total
}

// appendSuffixes adds plainly encoded strings to s.page in the DELTA_BYTE_ARRAY encoding.
func appendSuffixes(s *scratch, plain []byte) {
	prefixes, lengths, suffixes := s.prefixes[:0], s.lengths[:0], pool.Resize(s.suffixes, len(plain)+16)
	var previous, v []byte
	at := 0
	for len(plain) > 0 {
		v, plain = cutString(plain)
		shared := commonPrefix(previous, v)
		suffix := v[shared:]
		if len(suffix) <= 16 && cap(suffix) >= 16 { // a fixed size takes no branch on the length
			*(*[16]byte)(suffixes[at:]) = [16]byte(suffix[:16])
		} else {
			copy(suffixes[at:], suffix)
		}
		prefixes, lengths = append(prefixes, int64(shared)), append(lengths, int64(len(suffix)))
		at, previous = at+len(suffix), v
	}
	s.page = appendDeltas(appendDeltas(s.page, prefixes, 4), lengths, 4)
	s.page = append(s.page, suffixes[:at]...)
	s.prefixes, s.lengths, s.suffixes = prefixes, lengths, suffixes
}
