package orc

import (
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"

	meta "github.com/scritchley/orc/proto"

	"ingestd/format/internal/bound"
	"ingestd/record"
)

const (
	// indexBoundBytes is about how long the bounds of longer strings are.
	indexBoundBytes = 128
	// gregorianDay is the day after 1582-10-15. Java moves earlier bounds to another calendar than
	// that of the values, and so would skip rows.
	gregorianDay = -141426
)

// stats describes a column within a row group, a stripe or a file.
type stats struct {
	bound.Bounds
	count    int64  // of values that are not null
	sum      int128 // of numbers of 64 bits, or of the lengths of strings
	floatSum float64
	distinct int // of a dictionary's values, in a row group
}

func (v *int128) add(n int64) { v.addWide(int128{n, n >> 63}) }

func (v *int128) addWide(n int128) {
	low, carry := bits.Add64(uint64(v.low), uint64(n.low), 0)
	v.low, v.high = int64(low), v.high+n.high+int64(carry)
}

func (s *stats) addNumbers(t *record.Type, values, aux []int64) {
	if aux != nil {
		for i := range values {
			v := record.Value{Valid: true, Int: values[i], Aux: aux[i]}
			s.Widen(t, v, v)
		}
		return
	}
	// The halves of a step's values cannot overflow their sums.
	low, high, lower, upper := values[0], values[0], int64(0), int64(0)
	for _, v := range values {
		low, high, lower, upper = min(low, v), max(high, v), lower+int64(uint32(v)), upper+v>>32
	}
	s.sum.add(lower)
	s.sum.addWide(int128{upper << 32, upper >> 32})
	s.Widen(t, record.Value{Valid: true, Int: low}, record.Value{Valid: true, Int: high})
}

// addFloats takes the bits of doubles.
func (s *stats) addFloats(t *record.Type, words []int64) {
	// rank turns bits into an integer with the order of the numbers, and back. NaNs lie at both ends.
	rank := func(word int64) int64 { return word ^ word>>63&math.MaxInt64 }
	low, high, sum := rank(words[0]), rank(words[0]), s.floatSum
	for _, word := range words {
		low, high, sum = min(low, rank(word)), max(high, rank(word)), sum+math.Float64frombits(uint64(word))
	}
	least, most := math.Float64frombits(uint64(rank(low))), math.Float64frombits(uint64(rank(high)))
	s.floatSum, s.HasNaN = sum, s.HasNaN || math.IsNaN(least) || math.IsNaN(most)
	s.Widen(t, record.Value{Valid: true, Float: least}, record.Value{Valid: true, Float: most})
}

func (s *stats) merge(t *record.Type, other *stats) {
	s.Merge(t, &other.Bounds)
	s.sum.addWide(other.sum)
	s.count, s.floatSum = s.count+other.count, s.floatSum+other.floatSum
}

// describe returns the statistics as ORC stores them. It leaves out the bounds that Java would misread.
func (s *stats) describe(c *column) *meta.ColumnStatistics {
	out := &meta.ColumnStatistics{NumberOfValues: new(uint64(s.count)), HasNull: new(s.Nulls > 0)}
	if !s.Min.Valid {
		return out
	}
	var sum *int64
	if s.sum.narrow() {
		sum = new(s.sum.low)
	}
	switch c.kind {
	case meta.Type_BOOLEAN:
		out.BucketStatistics = &meta.BucketStatistics{Count: []uint64{uint64(s.sum.low)}}
	case meta.Type_FLOAT, meta.Type_DOUBLE:
		if !s.HasNaN {
			out.DoubleStatistics = &meta.DoubleStatistics{Minimum: new(s.Min.Float), Maximum: new(s.Max.Float), Sum: new(s.floatSum)}
		}
	case meta.Type_STRING:
		out.StringStatistics = describeText(s.Min.Bytes, s.Max.Bytes, sum)
	case meta.Type_BINARY:
		out.BinaryStatistics = &meta.BinaryStatistics{Sum: sum}
	case meta.Type_DECIMAL:
		out.DecimalStatistics = &meta.DecimalStatistics{
			Minimum: decimalText(unscaled(c.typ, s.Min), c.typ.Scale), Maximum: decimalText(unscaled(c.typ, s.Max), c.typ.Scale),
		}
		if !c.typ.Wide() && sum != nil {
			out.DecimalStatistics.Sum = decimalText(s.sum, c.typ.Scale)
		}
	case meta.Type_DATE:
		if s.Min.Int >= gregorianDay {
			out.DateStatistics = &meta.DateStatistics{Minimum: new(int32(s.Min.Int)), Maximum: new(int32(s.Max.Int))}
		}
	case meta.Type_TIMESTAMP, kindInstant:
		if s.Min.Int >= gregorianDay*86400e6 {
			out.TimestampStatistics = describeTimes(s.Min, s.Max)
		}
	default:
		out.IntStatistics = &meta.IntegerStatistics{Minimum: new(s.Min.Int), Maximum: new(s.Max.Int), Sum: sum}
	}
	return out
}

func describeTimes(low, high record.Value) *meta.TimestampStatistics {
	first, firstMicros := floorDiv(low.Int, 1000)
	last, lastMicros := floorDiv(high.Int, 1000)
	// The nanoseconds within the millisecond are stored plus one.
	nanos := appendNumber(nil, timestampMinimumNanos, firstMicros*1000+low.Aux+1)
	nanos = appendNumber(nanos, timestampMaximumNanos, lastMicros*1000+high.Aux+1)
	return &meta.TimestampStatistics{MinimumUtc: &first, MaximumUtc: &last, XXX_unrecognized: nanos}
}

func describeText(low, high []byte, sum *int64) *meta.StringStatistics {
	lower, upper, out := comparablePrefix(low), comparablePrefix(high), &meta.StringStatistics{Sum: sum}
	if !utf8.Valid(lower) || !utf8.Valid(upper) {
		return nil
	}
	if len(lower) == len(low) {
		out.Minimum = new(string(low))
	} else {
		out.XXX_unrecognized = appendText(nil, stringLowerBound, string(lower))
	}
	if len(upper) == len(high) {
		out.Maximum = new(string(high))
	} else if above, ok := bound.Successor(upper, true); ok {
		out.XXX_unrecognized = appendText(out.XXX_unrecognized, stringUpperBound, string(above))
	} else {
		return nil
	}
	return out
}

// comparablePrefix shortens text, and stops before any character from U+E000 up: Java compares
// bounds in UTF-16, which orders those otherwise than UTF-8 and Paimon do.
func comparablePrefix(v []byte) []byte {
	if len(v) > indexBoundBytes {
		v = bound.Prefix(v, indexBoundBytes, true)
	}
	if i := slices.IndexFunc(v, func(b byte) bool { return b >= 0xEE }); i >= 0 {
		return v[:i]
	}
	return v
}
