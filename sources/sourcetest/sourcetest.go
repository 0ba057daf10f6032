// Package sourcetest is the conformance suite of sources.Source, and helps to read one in a test.
package sourcetest

import (
	"testing"

	"ingestd/sources"
)

// Fixture is one fresh, empty partition and the means to change it.
type Fixture struct {
	// New returns another Source of the partition, as a restarted process would make. The suite
	// closes it.
	New func() sources.Source
	// Append adds one record for each value, which is a JSON object on one line.
	Append func(values ...string)
	// Trim, if not nil, removes all offsets before the given one, as retention does.
	Trim func(before int64)
	// Recreate, if not nil, replaces the partition by an empty one of the same name.
	Recreate func()
}

// Capabilities declares which promises a source makes beyond the basic ones.
type Capabilities struct {
	// Follows: a Follow reader gets records that are appended while it runs.
	Follows bool
	// Shares: of two Follow readers of one log only one reads the partition, until it closes.
	Shares bool
}

// Run checks each promise of the sources package against a Fixture of its own.
func Run(t *testing.T, caps Capabilities, newFixture func(t *testing.T) Fixture) {
	for _, promise := range promises(caps) {
		if promise.applies {
			t.Run(promise.name, func(t *testing.T) { promise.check(&scene{T: t, Fixture: newFixture(t)}) })
		}
	}
}
