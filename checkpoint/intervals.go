package checkpoint

import (
	"encoding/json"
	"fmt"
	"slices"

	"ingestd/sources"
)

// Intervals is a set of offsets: ranges that ascend, are not empty and do not touch.
// Its methods leave the receiver as it is.
type Intervals []sources.Range

// Add returns the set with r in it.
func (s Intervals) Add(r sources.Range) Intervals {
	if r.From >= r.To {
		return s
	}
	first := 0
	for first < len(s) && s[first].To < r.From {
		first++
	}
	last := first
	for ; last < len(s) && s[last].From <= r.To; last++ {
		r = sources.Range{From: min(r.From, s[last].From), To: max(r.To, s[last].To)}
	}
	return slices.Concat(s[:first], Intervals{r}, s[last:])
}

// Union returns the offsets in either set.
func (s Intervals) Union(t Intervals) Intervals {
	for _, r := range t {
		s = s.Add(r)
	}
	return s
}

// Subtract returns the offsets that are not in t.
func (s Intervals) Subtract(t Intervals) Intervals {
	var rest Intervals
	for _, r := range s {
		for _, cut := range t {
			if cut.To <= r.From || cut.From >= r.To {
				continue
			}
			rest = rest.Add(sources.Range{From: r.From, To: cut.From})
			r.From = cut.To
		}
		rest = rest.Add(r)
	}
	return rest
}

// Intersect returns the offsets in both sets.
func (s Intervals) Intersect(t Intervals) Intervals { return s.Subtract(s.Subtract(t)) }

// Contains reports whether offset is in the set.
func (s Intervals) Contains(offset int64) bool {
	return slices.ContainsFunc(s, func(r sources.Range) bool { return r.From <= offset && offset < r.To })
}

// Count returns the number of offsets.
func (s Intervals) Count() int64 {
	var n int64
	for _, r := range s {
		n += r.To - r.From
	}
	return n
}

// Between returns the set of offsets from from up to, not including, to.
func Between(from, to int64) Intervals { return Intervals(nil).Add(sources.Range{From: from, To: to}) }

// MarshalJSON writes [[from, to], …].
func (s Intervals) MarshalJSON() ([]byte, error) {
	pairs := make([][2]int64, len(s))
	for i, r := range s {
		pairs[i] = [2]int64{r.From, r.To}
	}
	return json.Marshal(pairs)
}

// UnmarshalJSON refuses ranges that are empty, out of order or touching.
func (s *Intervals) UnmarshalJSON(data []byte) error {
	var pairs [][2]int64
	if err := json.Unmarshal(data, &pairs); err != nil {
		return err
	}
	*s = nil
	for i, p := range pairs {
		if p[0] >= p[1] || i > 0 && p[0] <= pairs[i-1][1] {
			return fmt.Errorf("the intervals %s are not ascending and apart", data)
		}
		*s = append(*s, sources.Range{From: p[0], To: p[1]})
	}
	return nil
}
