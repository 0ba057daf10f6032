package decode

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// blockSize is how many bytes of a message are indexed in one step.
const blockSize = 32

// index prepares to scan b. One pass marks its stops, which are the quotes, backslashes and
// control characters, so that finding the end of a text takes no loop.
func (s *scanner) index(b []byte) {
	whole := len(b) &^ (blockSize - 1)
	size := (whole+blockSize)/8 + 8 // so that a word can be read from any place
	if cap(s.stops) < size {
		s.stops = slices.Grow(s.stops[:0], size)
	}
	s.stops = s.stops[:size]
	var tail [blockSize]byte // its zeros put a stop at len(b)
	copy(tail[:], b[whole:])
	wide := markStops(s.stops, b[:whole])
	wide = markStops(s.stops[whole/8:], tail[:]) || wide
	s.invalid = wide && !validUTF8(b)
}

// nextStop returns the first stop at or after i, or else the message's length.
func (s *scanner) nextStop(i int) int {
	for {
		if w := binary.LittleEndian.Uint64(s.stops[i>>3:i>>3+8:i>>3+8]) >> (i & 7); w != 0 {
			return i + bits.TrailingZeros64(w)
		}
		i += 56
	}
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// markStopsPortable sets a bit of stops for each byte of b that is a stop, and reports whether any
// byte is outside ASCII. The length of b is a multiple of blockSize.
func markStopsPortable(stops, b []byte) (wide bool) {
	var seen uint64
	for i := range stops[:len(b)/8] {
		w := binary.LittleEndian.Uint64(b[8*i:])
		// With bit 1 flipped, a quote and the controls are just the bytes below 0x21. Each sum
		// carries into a byte's top bit unless the byte is the one looked for.
		low := w &^ highBits
		notQuote, notBackslash := (low^lowBits*0x02)+lowBits*(0x80-0x21), (low^lowBits*'\\')+lowBits*0x7F
		marks := highBits &^ (w | notQuote&notBackslash)
		stops[i] = byte(marks * 0x0002040810204081 >> 56)
		seen |= w
	}
	return seen&highBits != 0
}
