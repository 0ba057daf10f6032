package fileio

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"
)

// Event is one request to an object store, a retry being another, or one call on local disk.
type Event struct {
	Endpoint string // a URL; "local"; or "s3" or "oss" for the provider's default
	Target   string // the cache's name; empty for origin
	Op       Op
	Bytes    int64 // content read or written
	Duration time.Duration
	Err      error // nil also for a missing file, a taken name, and a call that was cancelled
}

// expected reports whether err is an answer about a file rather than a fault.
func expected(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) }

func report(observe func(Event), e Event, start time.Time) {
	if observe == nil {
		return
	}
	e.Duration = time.Since(start)
	if e.Err != nil {
		e.Bytes = 0
	}
	if expected(e.Err) || errors.Is(e.Err, context.Canceled) {
		e.Err = nil
	}
	observe(e)
}

// Total sums the Events of one endpoint and operation.
type Total struct {
	Endpoint, Target        string
	Op                      Op
	Requests, Errors, Bytes int64
	Duration, Slowest       time.Duration
}

// Meter sums Events: give its Observe to Options. The zero Meter is ready for concurrent use.
type Meter struct {
	mu     sync.Mutex
	totals map[[3]string]Total
}

// Observe counts e.
func (m *Meter) Observe(e Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.totals == nil {
		m.totals = map[[3]string]Total{}
	}
	key := [3]string{e.Endpoint, e.Target, string(e.Op)}
	t := m.totals[key]
	t.Endpoint, t.Target, t.Op = e.Endpoint, e.Target, e.Op
	t.Requests++
	t.Bytes += e.Bytes
	t.Duration += e.Duration
	t.Slowest = max(t.Slowest, e.Duration)
	if e.Err != nil {
		t.Errors++
	}
	m.totals[key] = t
}

// Totals returns the sums so far, origin first, by endpoint and operation.
func (m *Meter) Totals() []Total {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.totals), func(a, b Total) int {
		return cmp.Or(cmp.Compare(a.Target, b.Target), cmp.Compare(a.Endpoint, b.Endpoint), cmp.Compare(a.Op, b.Op))
	})
}
