package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"

	meta "github.com/parquet-go/parquet-go/format"

	"ingestd/record"
)

// Longer strings get bounds that enclose them and are about this long.
const (
	footerBoundBytes = 128
	statsBoundBytes  = 1024
)

// bounds gathers a leaf's statistics. It keeps one byte past statsBoundBytes, to show that there are more.
type bounds struct {
	min, max record.Value
	nulls    int64
	hasNaN   bool
}

func (b *bounds) footprint() int { return cap(b.min.Bytes) + cap(b.max.Bytes) }

// widen makes the bounds enclose low and high, whose Bytes it keeps.
func (b *bounds) widen(t *record.Type, low, high record.Value) {
	if !b.min.Valid || record.Compare(t, low, b.min) < 0 {
		b.min = low
	}
	if !b.max.Valid || record.Compare(t, high, b.max) > 0 {
		b.max = high
	}
}

func (b *bounds) widenBytes(v []byte) {
	v = v[:min(len(v), statsBoundBytes+1)]
	if !b.min.Valid || bytes.Compare(v, b.min.Bytes) < 0 {
		b.min.Valid, b.min.Bytes = true, append(b.min.Bytes[:0], v...)
	}
	if !b.max.Valid || bytes.Compare(v, b.max.Bytes) > 0 {
		b.max.Valid, b.max.Bytes = true, append(b.max.Bytes[:0], v...)
	}
}

func (b *bounds) merge(t *record.Type, other *bounds) {
	b.nulls += other.nulls
	b.hasNaN = b.hasNaN || other.hasNaN
	if other.min.Valid {
		b.widen(t, other.min, other.max)
	}
}

func (b *bounds) stats(t *record.Type) record.Stats { return b.shortened(t, statsBoundBytes) }

func (b *bounds) shortened(t *record.Type, limit int) record.Stats {
	s := record.Stats{Min: b.min, Max: b.max, Nulls: b.nulls}
	if len(s.Min.Bytes) > limit {
		s.Min.Bytes = prefix(s.Min.Bytes, limit, isText(t))
	}
	if len(s.Max.Bytes) > limit {
		s.Max.Bytes, s.Max.Valid = successor(prefix(s.Max.Bytes, limit, isText(t)), isText(t))
	}
	if b.hasNaN || !s.Max.Valid {
		return record.Stats{Nulls: b.nulls}
	}
	return s
}

// prefix cuts v, which is longer than limit, without splitting a character of text.
func prefix(v []byte, limit int, text bool) []byte {
	for text && limit > 0 && !utf8.RuneStart(v[limit]) {
		limit--
	}
	return v[:limit]
}

// successor returns a short value above all that start with v, if there is one.
func successor(v []byte, text bool) ([]byte, bool) {
	for len(v) > 0 {
		last, size := rune(v[len(v)-1]), 1
		if text {
			last, size = utf8.DecodeLastRune(v)
		}
		v = v[: len(v)-size : len(v)-size]
		if !text && last < math.MaxUint8 {
			return append(v, byte(last+1)), true
		}
		if text && last != utf8.RuneError && utf8.ValidRune(last+1) {
			return utf8.AppendRune(v, last+1), true
		}
	}
	return nil, false
}

// write adds the statistics to a column chunk's metadata.
func (b *bounds) write(w *thriftWriter, t *record.Type) {
	w.begin(12)
	w.i64(3, b.nulls)
	// Parquet defines no order for INT96.
	if kind, _ := physical(t); kind != meta.Int96 {
		if s := b.shortened(t, footerBoundBytes); s.Min.Valid {
			var buffer [16]byte
			w.bytes(5, appendBound(buffer[:0], t, s.Max, 1))
			w.bytes(6, appendBound(buffer[:0], t, s.Min, -1))
			w.flag(7, len(b.max.Bytes) <= footerBoundBytes)
			w.flag(8, len(b.min.Bytes) <= footerBoundBytes)
		}
	}
	w.end()
}

// appendBound encodes a bound. A float that is zero takes the given sign, as Parquet asks.
func appendBound(dst []byte, t *record.Type, v record.Value, sign float64) []byte {
	if v.Float == 0 {
		v.Float = math.Copysign(0, sign)
	}
	kind, size := physical(t)
	switch {
	case kind == meta.ByteArray:
		return v.Bytes
	case kind == meta.FixedLenByteArray:
		return appendWide(dst, kind, size, v)
	case kind == meta.Float:
		v.Int = int64(math.Float32bits(float32(v.Float)))
	case kind == meta.Double:
		v.Int = int64(math.Float64bits(v.Float))
	case inMillis(t):
		v.Int /= 1000
	}
	return binary.LittleEndian.AppendUint64(dst, uint64(v.Int))[:size]
}
