package table

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"ingestd/record"
)

// SimpleStats holds the bounds and null counts of some columns. The zero value describes none.
type SimpleStats struct {
	Min, Max   []byte  // BinaryRows, in which null is unknown
	NullCounts []int64 // -1 is unknown
}

// Column returns the statistics at position i, of a column written as type t. It does not allocate.
func (s *SimpleStats) Column(i int, t *record.Type) (record.Stats, error) {
	stats := record.Stats{Nulls: -1}
	if i >= 0 && i < len(s.NullCounts) {
		stats.Nulls = s.NullCounts[i]
	}
	var err error
	if stats.Min, err = rowValue(s.Min, i, t); err != nil {
		return stats, err
	}
	stats.Max, err = rowValue(s.Max, i, t)
	return stats, err
}

// decode returns the statistics of the fields that s was written for.
func (s *SimpleStats) decode(fields []record.Field) ([]record.Stats, error) {
	stats := make([]record.Stats, len(fields))
	for i := range fields {
		var err error
		if stats[i], err = s.Column(i, &fields[i].Type); err != nil {
			return nil, fmt.Errorf("statistics of %q: %w", fields[i].Name, err)
		}
	}
	return stats, nil
}

// EncodeStats stores the statistics of each field just as they are.
func EncodeStats(fields []record.Field, stats []record.Stats) SimpleStats {
	mins, maxes := make([]record.Value, len(fields)), make([]record.Value, len(fields))
	counts := make([]int64, len(fields))
	for i, s := range stats {
		mins[i], maxes[i], counts[i] = s.Min, s.Max, s.Nulls
	}
	size := rowPrefix + nullBytes(len(fields)) + 2*slotBytes*len(fields)
	return SimpleStats{
		Min:        EncodeRow(make([]byte, 0, size), fields, mins),
		Max:        EncodeRow(make([]byte, 0, size), fields, maxes),
		NullCounts: counts,
	}
}

// statsMode is how much of a column's statistics to keep: one of these, or the length to cut bounds to.
type statsMode int

const (
	statsNone   statsMode = -1
	statsCounts statsMode = 0
	statsFull   statsMode = math.MaxInt32
)

func parseStatsMode(text string) (statsMode, error) {
	switch text = strings.ToLower(text); text {
	case "none":
		return statsNone, nil
	case "counts":
		return statsCounts, nil
	case "full":
		return statsFull, nil
	}
	length, opened := strings.CutPrefix(text, "truncate(")
	length, closed := strings.CutSuffix(length, ")")
	if n, err := strconv.Atoi(length); opened && closed && err == nil && n > 0 {
		return statsMode(n), nil
	}
	return 0, fmt.Errorf("%q is not none, counts, truncate(n) or full", text)
}

func statsModes(fields []record.Field, options Options) ([]statsMode, error) {
	p := optionReader{options: options}
	fallback := read(&p, "metadata.stats-mode", 16, parseStatsMode)
	first := read(&p, "metadata.stats-keep-first-n-columns", -1, strconv.Atoi)
	modes := make([]statsMode, len(fields))
	for i, f := range fields {
		if first >= 0 && i >= first {
			fallback = statsNone
		}
		modes[i] = read(&p, "fields."+f.Name+".stats-mode", fallback, parseStatsMode)
	}
	return modes, p.err
}

// apply returns what may be stored of s. Its bounds still enclose every value.
func (m statsMode) apply(t *record.Type, s record.Stats) record.Stats {
	if m == statsNone {
		return record.Stats{Nulls: -1}
	}
	ok := m != statsCounts && s.Min.Valid && s.Max.Valid
	switch t.Kind {
	case record.Float, record.Double:
		ok = ok && !math.IsNaN(s.Min.Float) && !math.IsNaN(s.Max.Float)
		if s.Min.Float == 0 {
			s.Min.Float = math.Copysign(0, -1)
		}
		if s.Max.Float == 0 {
			s.Max.Float = 0
		}
	case record.Char, record.VarChar:
		if ok = ok && utf8.Valid(s.Min.Bytes) && utf8.Valid(s.Max.Bytes); ok {
			s.Min.Bytes = firstRunes(s.Min.Bytes, int(m))
			s.Max.Bytes, ok = textCeiling(s.Max.Bytes, int(m))
		}
	case record.Binary, record.VarBinary:
		if ok {
			s.Min.Bytes = s.Min.Bytes[:min(len(s.Min.Bytes), int(m))]
			s.Max.Bytes, ok = binaryCeiling(s.Max.Bytes, int(m))
		}
	case record.Array, record.Map, record.Row, record.Other:
		ok = false
	default:
	}
	if !ok {
		return record.Stats{Nulls: s.Nulls}
	}
	return s
}

func firstRunes(text []byte, n int) []byte {
	end := 0
	for ; n > 0 && end < len(text); n-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}

// textCeiling returns a text of at most n code points that is not below the given one, if there is any.
func textCeiling(text []byte, n int) ([]byte, bool) {
	cut := firstRunes(text, n)
	if len(cut) == len(text) {
		return text, true
	}
	for len(cut) > 0 {
		r, size := utf8.DecodeLastRune(cut)
		cut = cut[:len(cut)-size]
		if r++; r == 0xd800 {
			r = 0xe000
		}
		if r <= utf8.MaxRune {
			return utf8.AppendRune(bytes.Clone(cut), r), true
		}
	}
	return nil, false
}

func binaryCeiling(b []byte, n int) ([]byte, bool) {
	if len(b) <= n {
		return b, true
	}
	for i := n - 1; i >= 0; i-- {
		if b[i] != 0xff {
			return append(b[:i:i], b[i]+1), true
		}
	}
	return nil, false
}
