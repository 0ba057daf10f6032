package parquet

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

type word interface{ uint8 | int32 | int64 | uint64 }

// reserve returns s with room for n more elements. Only reserve and extend may grow s.
func reserve[T word](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return regrow(s, n)
}

// extend lengthens s by n elements, whose contents are arbitrary.
func extend[T word](s []T, n int) []T { return reserve(s, n)[:len(s)+n] }

func regrow[T word](s []T, n int) []T {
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
	release(&s)
	return grown
}

// release gives the memory of *s, which came from reserve, back to its pool.
func release[T word](s *[]T) {
	if class := bits.Len(uint(footprint(*s))) - 1; class >= smallestClass && class <= largestClass {
		bufferPools[class].Put((*byte)(unsafe.Pointer(unsafe.SliceData(*s))))
	}
	*s = nil
}

func footprint[T word](s []T) int { return cap(s) * int(unsafe.Sizeof(T(0))) }

// flagBytes views flags as bytes that are 0 or 1, so that they can be searched quickly.
func flagBytes(flags []bool) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(flags))), len(flags))
}

const blockBytes = 16 << 10

// chain holds bytes in pooled blocks, so that growing neither copies nor doubles them.
type chain [][]byte

func (c *chain) write(p []byte) {
	for len(p) > 0 {
		if len(*c) == 0 || len((*c)[len(*c)-1]) == blockBytes {
			*c = append(*c, reserve[byte](nil, blockBytes))
		}
		last := &(*c)[len(*c)-1]
		n := min(len(p), blockBytes-len(*last))
		*last, p = append(*last, p[:n]...), p[n:]
	}
}

// scratch is the memory that a writer needs only during a call.
type scratch struct {
	rows       []int32
	slots      [][]slot // by depth
	prefixes   []int64
	lengths    []int64
	suffixes   []byte
	page       []byte
	compressed []byte
	header     []byte
	footer     []byte
	out        []byte
	compressor compressor
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func getScratch() *scratch {
	s, _ := scratchPool.Get().(*scratch)
	return s
}

func putScratch(s *scratch) {
	if max(cap(s.page), cap(s.compressed), cap(s.out), cap(s.rows)) <= 4<<20 {
		scratchPool.Put(s)
	}
}

// resize returns s with length n and arbitrary contents.
func resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n, n+n/4)
	}
	return s[:n]
}
