package writer

import (
	"bytes"
	"encoding/binary"
	"slices"

	"ingestd/record"
	"ingestd/table"
)

// router groups the rows of one batch at a time by part. Its slices are reused.
type router struct {
	keys     []int // the partition columns
	bucketer *table.Bucketer

	columns []*record.Column
	key     []byte
	partOf  []*part
	rows    []int32
	touched []*part
}

func newRouter(t *Target) (router, error) {
	bucketer, err := t.table.NewBucketer()
	return router{keys: t.keys, bucketer: bucketer}, err
}

// route returns the parts that the batch has rows for, in order of first appearance.
func (r *router) route(batch *record.Batch, find func(key []byte, bucket int) *part) []*part {
	for _, p := range r.touched {
		p.count = 0
	}
	r.touched, r.columns = r.touched[:0], r.columns[:0]
	for _, i := range r.keys {
		r.columns = append(r.columns, &batch.Columns[i])
	}
	n := batch.Len()
	r.partOf, r.rows = slices.Grow(r.partOf[:0], n)[:n], slices.Grow(r.rows[:0], n)[:n]
	var p *part
	for row := range n {
		bucket := r.bucketer.Bucket(batch, row)
		if p == nil || bucket != p.bucket || !r.sameAsBefore(row) {
			r.key = table.AppendRow(r.key[:0], r.columns, row)
			r.key = binary.BigEndian.AppendUint32(r.key, uint32(bucket))
			if p = find(r.key, bucket); p.count == 0 {
				r.touched = append(r.touched, p)
			}
		}
		r.partOf[row] = p
		p.count++
	}
	var first int32
	for _, p := range r.touched {
		p.first, first, p.count = first, first+p.count, 0
	}
	for row, p := range r.partOf {
		r.rows[p.first+p.count] = int32(row)
		p.count++
	}
	return r.touched
}

// rowsOf returns a touched part's rows, ascending.
func (r *router) rowsOf(p *part) []int32 { return r.rows[p.first : p.first+p.count] }

// sameAsBefore reports whether a row has the partition of the one before it, as most have.
func (r *router) sameAsBefore(row int) bool {
	for _, c := range r.columns {
		if c.Nulls[row] != c.Nulls[row-1] {
			return false
		}
		switch c.Layout {
		case record.LayoutBytes:
			if !bytes.Equal(c.Bytes(row), c.Bytes(row-1)) {
				return false
			}
		case record.LayoutInt:
			if c.Ints[row] != c.Ints[row-1] {
				return false
			}
		default:
			return false
		}
	}
	return true
}
