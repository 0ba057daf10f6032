package sourcetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"ingestd/sources"
)

type promise struct {
	name    string
	applies bool
	check   func(*scene)
}

func promises(caps Capabilities) []promise {
	return []promise{
		{"EmptyPartitionEndsAtOnce", true, emptyEnds},
		{"BatchesTileTheRange", true, batchesTile},
		{"RestartGoesOnFromTheMark", true, restartGoesOn},
		{"ProofHoldsInsideABatch", true, proofHoldsInside},
		{"BoundedRangeStopsAtItsEnd", true, boundedStops},
		{"HolesAreJumpedOver", true, holesAreJumped},
		{"NoRangesEndAtOnce", true, noRangesEnd},
		{"PeekConsumesNothing", true, peekConsumesNothing},
		{"OversizedRecordIsMarkedBad", true, oversizedIsBad},
		{"AssignErrorIsReturned", true, assignErrorIsReturned},
		{"RetentionPassingUsIsAGap", true, retentionIsAGap},
		{"RetentionBehindUsIsHarmless", true, retentionBehind},
		{"RecreatedShorterIsRefused", true, func(s *scene) { recreatedIsRefused(s, 2) }},
		{"RecreatedLongerIsRefused", true, func(s *scene) { recreatedIsRefused(s, 20) }},
		{"TimesAndOffsetsAgree", true, timesAgree},
		{"FollowOutlivesAWaitAndGetsNewRecords", caps.Follows, followGetsNew},
		{"StandbyTakesOverOnClose", caps.Shares, standbyTakesOver},
	}
}

// Values returns the records numbered from up to but not including to.
func Values(from, to int) []string {
	var values []string
	for i := from; i < to; i++ {
		values = append(values, fmt.Sprintf(`{"n":%d}`, i))
	}
	return values
}

// Expect requires that exactly these values were read, in this order.
func (l *Log) Expect(values ...[]string) {
	l.t.Helper()
	if diff := cmp.Diff(slices.Concat(values...), l.Values); diff != "" {
		l.t.Fatalf("records read (-want +got):\n%s", diff)
	}
}

type scene struct {
	*testing.T
	Fixture
}

func (s *scene) source() sources.Source {
	source := s.New()
	s.Cleanup(func() { _ = source.Close() })
	return source
}

// fill appends n records, and returns a Source and what it says of the partition.
func (s *scene) fill(n int) (sources.Source, sources.Info) {
	s.Helper()
	s.Append(Values(0, n)...)
	source := s.source()
	infos, err := source.Describe(Context(s))
	if err != nil || len(infos) != 1 {
		s.Fatalf("Describe = %v, %v; want one partition", infos, err)
	}
	if held := infos[0].Held; held.To != sources.Unbounded && held.To-held.From != int64(n) {
		s.Fatalf("%d records are held as %s", n, held)
	}
	return source, infos[0]
}

// span is the range of records from up to to, counted from the first that is held.
func span(info sources.Info, from, to int64) sources.Range {
	return sources.Range{From: info.Held.From + from, To: info.Held.From + to}
}

func (s *scene) honoured(log *Log) {
	s.Helper()
	if changes, err := s.source().Check(Context(s), log.Assignments()); err != nil || len(changes) > 0 {
		s.Fatalf("Check = %v, %v; want nothing", changes, err)
	}
}

func emptyEnds(s *scene) {
	source, _ := s.fill(0)
	log := NewLog(s)
	log.ReadAll(source, sources.CatchUp)
	log.Expect()
}

func batchesTile(s *scene) {
	source, _ := s.fill(12000)
	log := NewLog(s)
	log.ReadAll(source, sources.CatchUp)
	log.Expect(Values(0, 12000))
}

func restartGoesOn(s *scene) {
	source, _ := s.fill(10)
	log := NewLog(s)
	log.ReadAll(source, sources.CatchUp)
	s.Append(Values(10, 25)...)
	s.honoured(log)
	log.ReadAll(s.source(), sources.CatchUp)
	log.Expect(Values(0, 25))
}

func proofHoldsInside(s *scene) {
	source, info := s.fill(10)
	log := NewLog(s)
	reader := log.Open(source, sources.CatchUp)
	batch, err := reader.Next(Context(s))
	if err != nil || len(batch.Messages) == 0 {
		s.Fatalf("Next = %v, %v", batch, err)
	}
	n := len(batch.Messages) / 2
	plan := log.Plan[info.Partition]
	plan.Mark = sources.Mark{Offset: batch.Messages[n].Offset, Proof: batch.ProofAfter(n)}
	plan.Ranges[0].From = plan.Mark.Offset
	if err := reader.Close(); err != nil {
		s.Fatal(err)
	}
	s.honoured(log)
	log.ReadAll(s.source(), sources.CatchUp)
	log.Expect(Values(n, 10))
}

func boundedStops(s *scene) {
	source, info := s.fill(10)
	log := NewLog(s)
	log.Want(info, span(info, 0, 7))
	log.ReadAll(source, sources.CatchUp)
	log.Expect(Values(0, 7))
}

func holesAreJumped(s *scene) {
	source, info := s.fill(9000)
	log := NewLog(s)
	log.Want(info, span(info, 2, 5), span(info, 6, 7), span(info, 8990, 9000))
	log.ReadAll(source, sources.CatchUp)
	log.Expect(Values(2, 5), Values(6, 7), Values(8990, 9000))
}

func noRangesEnd(s *scene) {
	source, info := s.fill(3)
	log := NewLog(s)
	log.Want(info)
	log.ReadAll(source, sources.CatchUp)
	log.Expect()
}

func peekConsumesNothing(s *scene) {
	source, _ := s.fill(10)
	for _, mode := range []sources.Mode{sources.Peek, sources.Peek, sources.CatchUp} {
		log := NewLog(s)
		reader := log.Open(source, mode)
		log.ReadTo(reader, 10)
		log.Expect(Values(0, 10))
		if err := errors.Join(reader.Ack(Context(s), log.Positions()), reader.Close()); err != nil {
			s.Fatal(err)
		}
	}
}

func oversizedIsBad(s *scene) {
	source, _ := s.fill(1)
	s.Append(`{"n":"`+strings.Repeat("x", 5000)+`"}`, Values(1, 2)[0])
	log := NewLog(s)
	log.MaxRecordSize = 1000
	log.ReadAll(source, sources.CatchUp)
	log.Expect(Values(0, 1), []string{"<bad>"}, Values(1, 2))
}

func assignErrorIsReturned(s *scene) {
	source, _ := s.fill(1)
	refusal := errors.New("the log cannot be read")
	opts := NewLog(s).Options(sources.CatchUp)
	opts.Assign = func(context.Context, []sources.Info) ([]sources.Assignment, error) { return nil, refusal }
	reader, err := source.Open(Context(s), opts)
	if err != nil {
		s.Fatal(err)
	}
	defer func() { _ = reader.Close() }()
	if _, err := reader.Next(Context(s)); !errors.Is(err, refusal) {
		s.Fatalf("Next = %v, want %v", err, refusal)
	}
}

// readFive reads five of ten records, and plans to go on from there.
func (s *scene) readFive() (*Log, sources.Info) {
	source, info := s.fill(10)
	log := NewLog(s)
	log.Want(info, span(info, 0, 5))
	log.ReadAll(source, sources.CatchUp)
	log.Plan[info.Partition].Ranges = []sources.Range{{From: info.Held.From + 5, To: sources.Unbounded}}
	return log, info
}

func retentionIsAGap(s *scene) {
	if s.Trim == nil {
		s.Skip("the source has no retention")
	}
	log, info := s.readFive()
	s.Trim(info.Held.From + 8)
	change := log.Refused(s.source())
	if change.Change != sources.Gap || change.Range != span(info, 5, 8) || change.Partition != info.Partition {
		s.Fatalf("got %v, want the gap %s", change, span(info, 5, 8))
	}
	log.Plan[info.Partition].Ranges[0].From = change.Range.To
	log.ReadAll(s.source(), sources.CatchUp)
	log.Expect(Values(0, 5), Values(8, 10))
}

func retentionBehind(s *scene) {
	if s.Trim == nil {
		s.Skip("the source has no retention")
	}
	log, info := s.readFive()
	s.Trim(info.Held.From + 5)
	s.honoured(log)
	log.ReadAll(s.source(), sources.CatchUp)
	log.Expect(Values(0, 10))
}

func recreatedIsRefused(s *scene, length int) {
	if s.Recreate == nil {
		s.Skip("the source cannot be recreated")
	}
	log, _ := s.readFive()
	s.Recreate()
	s.Append(Values(100, 100+length)...)
	if change := log.Refused(s.source()); change.Change == sources.Gap {
		s.Fatalf("got %v, want a recreated or rewritten source", change)
	}
}

func timesAgree(s *scene) {
	source, info := s.fill(3)
	timed, ok := source.(sources.Timed)
	if !ok {
		s.Skip("the source has no times")
	}
	time.Sleep(3 * time.Millisecond) // Kafka's clock counts milliseconds
	between := time.Now()
	time.Sleep(3 * time.Millisecond)
	s.Append(Values(3, 6)...)
	for at, want := range map[time.Time]int64{{}: 0, between.Add(-time.Hour): 0, between: 3, between.Add(time.Hour): 6} {
		offsets, err := timed.OffsetsAt(Context(s), at)
		if err != nil || offsets[info.Partition] != info.Held.From+want {
			s.Errorf("OffsetsAt(%s) = %v, %v; want record %d", at, offsets, err, want)
		}
	}
	for n := range int64(7) {
		times, err := timed.TimesAt(Context(s), map[sources.Partition]int64{info.Partition: info.Held.From + n})
		at, found := times[info.Partition]
		if err != nil || found != (n < 6) || found && (at.After(between) != (n >= 3) || between.Sub(at).Abs() > Patience) {
			s.Errorf("TimesAt(record %d) = %v, %v; records 3 to 5 came after %s", n, times, err, between)
		}
	}
}

// idle requires that a Reader has nothing to give for a while.
func (s *scene) idle(log *Log, reader sources.Reader, wait time.Duration) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), wait)
	defer cancel()
	before := len(log.Values)
	err := log.ReadWhile(ctx, reader, func() bool { return len(log.Values) == before })
	if !errors.Is(err, context.DeadlineExceeded) {
		s.Fatalf("an idle reader gave %v and %v", log.Values[before:], err)
	}
}

func followGetsNew(s *scene) {
	source, _ := s.fill(3)
	log := NewLog(s)
	reader := log.Open(source, sources.Follow)
	log.ReadTo(reader, 3)
	s.idle(log, reader, 30*time.Millisecond)
	s.Append(Values(3, 6)...)
	log.ReadTo(reader, 6)
	log.Expect(Values(0, 6))
	if err := reader.Ack(Context(s), log.Positions()); err != nil {
		s.Fatalf("Ack: %v", err)
	}
}

func standbyTakesOver(s *scene) {
	source, _ := s.fill(3)
	log := NewLog(s)
	active := log.Open(source, sources.Follow)
	log.ReadTo(active, 3)
	standby := log.Open(s.source(), sources.Follow)
	s.Append(Values(3, 6)...)
	s.idle(log, standby, 300*time.Millisecond)
	log.ReadTo(active, 6)
	s.Append(Values(6, 9)...)
	if err := active.Close(); err != nil {
		s.Fatal(err)
	}
	log.ReadTo(standby, 9)
	log.Expect(Values(0, 9))
}
