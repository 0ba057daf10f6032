//go:build (amd64 || arm64) && !race && !bounds && !purego

package unchecked

import "unsafe"

// At returns the address of s[i].
func At[T any](s []T, i int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(s)), uintptr(i)*unsafe.Sizeof(s[0])))
}

// Load returns the eight bytes at b[i], the first of them lowest.
func Load(b []byte, i int) uint64 {
	return *(*uint64)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), i))
}

// Store sets the eight bytes at b[i], the first of them lowest.
func Store(b []byte, i int, v uint64) {
	*(*uint64)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), i)) = v
}

// Block returns the 16 bytes at b[i]. Assigning one to another takes two instructions.
func Block(b []byte, i int) *[16]byte {
	return (*[16]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), i))
}

// SetLen sets the length of *s.
func SetLen[T any](s *[]T, n int) {
	(*struct {
		data     unsafe.Pointer
		len, cap int
	})(unsafe.Pointer(s)).len = n
}
