//go:build !purego

package decode

// markStops is markStopsPortable in SSE2, which every amd64 processor has.
//
//go:noescape
func markStops(stops, b []byte) (wide bool)
