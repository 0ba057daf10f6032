package checkpoint_test

import (
	"math/rand/v2"
	"testing"

	"ingestd/checkpoint"
	"ingestd/sources"
)

func bitsOf(t *testing.T, s checkpoint.Intervals) (bits uint64) {
	for i, r := range s {
		if r.From >= r.To || i > 0 && r.From <= s[i-1].To {
			t.Fatalf("%v is not ascending and apart", s)
		}
		bits |= 1<<r.To - 1<<r.From
	}
	return bits
}

func TestIntervalsAgreeWithBitSets(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func() (s checkpoint.Intervals, bits uint64) {
		for range random.IntN(6) {
			from := random.Int64N(50)
			to := from + random.Int64N(12)
			s, bits = s.Add(sources.Range{From: from, To: to}), bits|(1<<to-1<<from)
		}
		return s, bits
	}
	for range 5000 {
		a, x := some()
		b, y := some()
		offset := random.Int64N(62)
		if bitsOf(t, a.Union(b)) != x|y || bitsOf(t, a.Subtract(b)) != x&^y || bitsOf(t, a.Intersect(b)) != x&y ||
			a.Contains(offset) != (x>>offset&1 == 1) || bitsOf(t, a) != x {
			t.Fatalf("wrong result for %v and %v", a, b)
		}
	}
}
