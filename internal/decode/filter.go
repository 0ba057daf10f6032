package decode

import (
	"strings"

	"ingestd/internal/base/predicate"
	"ingestd/record"
)

// filter applies Options.Where to finished rows.
type filter struct {
	predicate *predicate.Predicate
	batch     record.Batch
	matches   []int32
}

// newFilter returns nil if there is no condition.
func newFilter(opts *Options) (f *filter, err error) {
	if strings.TrimSpace(opts.Where) == "" {
		return f, nil
	}
	condition, err := predicate.Parse(opts.Where)
	if err != nil {
		return nil, err
	}
	f = &filter{batch: record.Batch{Fields: opts.Fields}}
	f.predicate, err = condition.Bind(opts.Fields, opts.TimeZone)
	return f, err
}

// mark filters out the rows that do not match. A bad row stays bad, as its values may be missing.
func (f *filter) mark(columns []record.Column, rows []rowState) {
	f.batch.Columns = columns[:len(f.batch.Fields)]
	f.matches = f.predicate.Select(f.matches[:0], &f.batch)
	for i := range rows {
		rows[i].filtered = !rows[i].bad
	}
	for _, i := range f.matches {
		rows[i].filtered = false
	}
}
