package commit

import (
	"context"

	"ingestd/checkpoint"
)

// SetMarkers decides a record that changes only the log's Markers, to what change returns, and so
// makes no snapshot. If that is next.Markers itself, it writes nothing. It returns the highest
// record, settled.
func (c *Committer) SetMarkers(ctx context.Context, change func(next *checkpoint.Record) *checkpoint.Markers) (*checkpoint.Entry, error) {
	return c.decide(ctx, &proposal{build: func(ctx context.Context, head *checkpoint.Entry, next *checkpoint.Record) error {
		next.Kind = checkpoint.KindMarkers
		if next.Markers = change(next); next.Markers == head.Markers {
			return errNothingToDecide
		}
		// No partition is done whose rows a rollback has taken.
		return c.checkHistory(ctx, head)
	}})
}
