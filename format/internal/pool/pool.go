// Package pool lends the buffers of the columnar formats.
package pool

import (
	"math/bits"
	"sync"
	"unsafe"
)

// Buffers come in sizes that are powers of two, each with a pool, so that a small file never
// holds a large file's memory and writing many files leaves little garbage.
const (
	smallestClass = 8
	largestClass  = 21
)

var bufferPools [largestClass + 1]sync.Pool

// Word is an element of a pooled buffer.
type Word interface{ uint8 | int32 | int64 | uint64 }

// Reserve returns s with room for n more elements. Only Reserve and Extend may grow s.
func Reserve[T Word](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return regrow(s, n)
}

// Extend lengthens s by n elements, whose contents are arbitrary.
func Extend[T Word](s []T, n int) []T { return Reserve(s, n)[:len(s)+n] }

func regrow[T Word](s []T, n int) []T {
	size := int(unsafe.Sizeof(T(0)))
	class := max(smallestClass, bits.Len(uint((len(s)+n)*size-1)))
	var memory *byte
	if class <= largestClass {
		memory, _ = bufferPools[class].Get().(*byte)
	}
	if memory == nil {
		memory = unsafe.SliceData(make([]byte, 1<<class))
	}
	grown := unsafe.Slice((*T)(unsafe.Pointer(memory)), 1<<class/size)[:len(s)]
	copy(grown, s)
	Release(&s)
	return grown
}

// Release gives the memory of *s, which came from Reserve, back to its pool.
func Release[T Word](s *[]T) {
	if class := bits.Len(uint(Footprint(*s))) - 1; class >= smallestClass && class <= largestClass {
		bufferPools[class].Put((*byte)(unsafe.Pointer(unsafe.SliceData(*s))))
	}
	*s = nil
}

// Footprint returns the bytes that s holds.
func Footprint[T Word](s []T) int { return cap(s) * int(unsafe.Sizeof(T(0))) }

// FlagBytes views flags as bytes that are 0 or 1, so that they can be searched quickly.
func FlagBytes(flags []bool) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(flags))), len(flags))
}

// BlockBytes is the size of a Chain's blocks.
const BlockBytes = 16 << 10

// Chain holds bytes in pooled blocks, so that growing neither copies nor doubles them.
type Chain [][]byte

// Write adds p.
func (c *Chain) Write(p []byte) {
	for len(p) > 0 {
		if len(*c) == 0 || len((*c)[len(*c)-1]) == BlockBytes {
			*c = append(*c, Reserve[byte](nil, BlockBytes))
		}
		last := &(*c)[len(*c)-1]
		n := min(len(p), BlockBytes-len(*last))
		*last, p = append(*last, p[:n]...), p[n:]
	}
}

// Resize returns s with length n and arbitrary contents.
func Resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n, n+n/4)
	}
	return s[:n]
}
