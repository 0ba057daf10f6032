package orc

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// The forms of a run of integers in version 2 of ORC's encoding, as the top bits of its first byte.
const (
	formShortRepeat = iota << 6
	formDirect
	formPatchedBase
	formDelta
)

const (
	maxRun = 512
	// minRepeat equal values get a run of their own. Shorter repeats are left to the compressor.
	minRepeat = 16
	// maxBase is the limit of a patched run's base, which has a sign bit.
	maxBase = 1 << 56
)

// widths are the bits in a packed value, by their code.
var widths = [32]int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56, 64}

func zigzag(v int64) uint64   { return uint64(v<<1 ^ v>>63) }
func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

// alignedWidth returns enough bits for u. No value straddles bytes needlessly, which would hide
// repeats from the compressor.
func alignedWidth(u uint64) int {
	n := bits.Len64(u | 1)
	if n <= 4 {
		return 1 << bits.Len(uint(n-1))
	}
	return (n + 7) &^ 7
}

// maxRunsBytes is more than appendRuns needs for n values.
func maxRunsBytes(n int) int { return 8*n + 64 }

// appendRuns encodes up to maxRun values, which it overwrites, into dst, which has room for them.
func appendRuns(dst []byte, values []int64, signed bool) []byte {
	start := 0
	for i := 0; i+8 <= len(values); i += 8 {
		v := values[i]
		if (v^values[i+1])|(v^values[i+3])|(v^values[i+5])|(v^values[i+7]) != 0 {
			continue
		}
		from, to := i, i+1
		for from > start && values[from-1] == v {
			from--
		}
		for to < len(values) && values[to] == v {
			to++
		}
		if to-from >= minRepeat {
			dst = appendDeltaHeader(appendRun(dst, values[start:from], signed), 0, to-from, v, 0, signed)
			start, i = to, to-8
		}
	}
	return appendRun(dst, values[start:], signed)
}

// appendRun encodes values as one run, in the form that is smallest.
func appendRun(dst []byte, values []int64, signed bool) []byte {
	n := len(values)
	if n == 0 {
		return dst
	}
	low, high := values[0], values[0]
	for _, v := range values {
		low, high = min(low, v), max(high, v)
	}
	width := alignedWidth(uint64(low | high))
	if signed {
		width = alignedWidth(zigzag(low) | zigzag(high))
	}
	// pays reports whether narrower values make up for a longer header.
	pays := func(narrower int) bool { return n*(width-narrower) > 8*20 }
	if high-low >= 0 && (signed || low >= 0) && n > 2 {
		first, step := values[0], values[1]-values[0]
		if least, most, ok := steps(values, low, high); ok && least == most && pays(0) {
			return appendDeltaHeader(dst, 0, n, first, step, signed)
		} else if w := max(2, alignedWidth(uint64(most))); ok && pays(w) {
			for i := n - 1; i >= 2; i-- {
				values[i] = max(values[i]-values[i-1], values[i-1]-values[i])
			}
			return appendPacked(appendDeltaHeader(dst, widthCode(w), n, first, step, signed), values[2:], w)
		}
		if w := alignedWidth(uint64(high - low)); pays(w) && -maxBase < low && low < maxBase {
			return appendBased(dst, values, low, w)
		}
	}
	if signed {
		for i, v := range values {
			values[i] = int64(zigzag(v))
		}
	}
	return appendPacked(appendHeader(dst, formDirect, widthCode(width), n), values, width)
}

// steps returns the sizes of the least and greatest step, if all go the way that a reader takes
// from the first one.
func steps(values []int64, low, high int64) (least, most int64, ok bool) {
	sign, first, last := int64(1), low, high
	if values[1] < values[0] {
		sign, first, last = -1, high, low
	}
	if values[0] != first || values[len(values)-1] != last {
		return 0, 0, false
	}
	least = math.MaxInt64
	for i, v := range values[1:] {
		step := (v - values[i]) * sign
		least, most = min(least, step), max(most, step)
	}
	return least, most, least >= 0
}

func widthCode(width int) int {
	code, _ := slices.BinarySearch(widths[:], width)
	return code
}

func appendHeader(dst []byte, form, code, n int) []byte {
	return append(dst, byte(form|code<<1|(n-1)>>8), byte(n-1))
}

func appendDeltaHeader(dst []byte, code, n int, first, step int64, signed bool) []byte {
	base := uint64(first)
	if signed {
		base = zigzag(first)
	}
	return binary.AppendUvarint(binary.AppendUvarint(appendHeader(dst, formDelta, code, n), base), zigzag(step))
}

// appendBased stores values as their distance from base. Readers insist on a patch, so it has one of no bits.
func appendBased(dst []byte, values []int64, base int64, width int) []byte {
	for i := range values {
		values[i] -= base
	}
	stored := uint64(max(base, -base))
	size := bits.Len64(stored)/8 + 1
	if base < 0 {
		stored |= 1 << (8*size - 1)
	}
	dst = append(appendHeader(dst, formPatchedBase, widthCode(width), len(values)), byte(size-1)<<5, 1)
	dst = binary.BigEndian.AppendUint64(dst, stored<<(64-8*size))[:len(dst)+size]
	return append(appendPacked(dst, values, width), 0)
}

// appendPacked adds values of an aligned width, the highest bit first.
func appendPacked(dst []byte, values []int64, width int) []byte {
	at, end := len(dst), len(dst)+(len(values)*width+7)/8
	dst = dst[:end+8]
	if width == 8 {
		for i, out := 0, dst[at:][:len(values)]; i < len(values); i++ {
			out[i] = byte(values[i])
		}
		return dst[:end]
	}
	if width > 8 {
		for _, v := range values {
			binary.BigEndian.PutUint64(dst[at:], uint64(v)<<((64-width)&63))
			at += width >> 3
		}
		return dst[:end]
	}
	for perWord := 64 / width; len(values) > 0; at += 8 {
		n, word := min(len(values), perWord), uint64(0)
		for _, v := range values[:n] {
			word = word<<(width&63) | uint64(v)
		}
		binary.BigEndian.PutUint64(dst[at:], word<<(64-n*width))
		values = values[n:]
	}
	return dst[:end]
}
