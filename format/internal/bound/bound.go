// Package bound gathers the least and greatest values of a column, and shortens long ones.
package bound

import (
	"bytes"
	"math"
	"unicode/utf8"

	"ingestd/record"
)

// Longer strings get bounds that enclose them and are about this long.
const statsBytes = 1024

// Bounds gathers a column's statistics. It keeps one byte past statsBytes, to show that there are more.
type Bounds struct {
	Min, Max record.Value
	Nulls    int64
	HasNaN   bool
}

// Footprint returns the bytes of memory held.
func (b *Bounds) Footprint() int { return cap(b.Min.Bytes) + cap(b.Max.Bytes) }

// Widen makes the bounds enclose low and high, whose Bytes it keeps.
func (b *Bounds) Widen(t *record.Type, low, high record.Value) {
	if !b.Min.Valid || record.Compare(t, low, b.Min) < 0 {
		b.Min = low
	}
	if !b.Max.Valid || record.Compare(t, high, b.Max) > 0 {
		b.Max = high
	}
}

// WidenBytes makes the bounds enclose v, which it does not keep, and reports whether they moved.
func (b *Bounds) WidenBytes(v []byte) (moved bool) {
	v = v[:min(len(v), statsBytes+1)]
	if !b.Min.Valid || bytes.Compare(v, b.Min.Bytes) < 0 {
		b.Min.Valid, b.Min.Bytes, moved = true, append(b.Min.Bytes[:0], v...), true
	}
	if !b.Max.Valid || bytes.Compare(v, b.Max.Bytes) > 0 {
		b.Max.Valid, b.Max.Bytes, moved = true, append(b.Max.Bytes[:0], v...), true
	}
	return moved
}

// Merge adds the values of other, whose Bytes it keeps.
func (b *Bounds) Merge(t *record.Type, other *Bounds) {
	b.Nulls += other.Nulls
	b.HasNaN = b.HasNaN || other.HasNaN
	if other.Min.Valid {
		b.Widen(t, other.Min, other.Max)
	}
}

// Stats returns the statistics for a table's metadata.
func (b *Bounds) Stats(t *record.Type) record.Stats { return b.Shortened(t, statsBytes) }

// Shortened returns the statistics, with bounds of about limit bytes at most.
func (b *Bounds) Shortened(t *record.Type, limit int) record.Stats {
	text := t.Kind == record.Char || t.Kind == record.VarChar
	s := record.Stats{Min: b.Min, Max: b.Max, Nulls: b.Nulls}
	if len(s.Min.Bytes) > limit {
		s.Min.Bytes = Prefix(s.Min.Bytes, limit, text)
	}
	if len(s.Max.Bytes) > limit {
		s.Max.Bytes, s.Max.Valid = Successor(Prefix(s.Max.Bytes, limit, text), text)
	}
	if b.HasNaN || !s.Max.Valid {
		return record.Stats{Nulls: b.Nulls}
	}
	return s
}

// Prefix cuts v, which is longer than limit, without splitting a character of text.
func Prefix(v []byte, limit int, text bool) []byte {
	for text && limit > 0 && !utf8.RuneStart(v[limit]) {
		limit--
	}
	return v[:limit]
}

// Successor returns a short value above all that start with v, if there is one.
func Successor(v []byte, text bool) ([]byte, bool) {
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
