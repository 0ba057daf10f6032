package commit_test

import (
	"context"
	"fmt"
	"testing"

	"ingestd/commit"
	"ingestd/fileio"
	"ingestd/fileio/fileiotest"
)

// measured is enough commits to take in the merging of manifests and the trimming of the log.
const measured = 90

// callsPerCommit returns the mean and the most storage calls of a commit of one file, in a table
// with that many earlier commits and partitions. A listing is one call, however long.
func callsPerCommit(t testing.TB, commits int64, partitions int) (mean float64, most int) {
	f, calls := newFixture(t), 0
	c := f.begin(fileiotest.Hook(f.files, func(context.Context, fileiotest.Call) fileiotest.Fault {
		calls++
		return fileiotest.Fault{}
	}), 0)
	f.commit(c, f.step(0, partitions, false))
	// Old snapshots are put aside while the history is built, as listing them takes most of the time.
	dir := f.table("d.rows").Dir()
	move := func(from, to string) {
		f.must(f.files.Link(t.Context(), from, to))
		f.must(f.files.Delete(t.Context(), from))
	}
	for offset := int64(1); offset < commits; offset++ {
		f.commit(c, f.step(offset, 1, false))
		move(dir.SnapshotPath(offset), fmt.Sprint("/aside/", offset))
	}
	for id := int64(1); id < commits; id++ {
		move(fmt.Sprint("/aside/", id), dir.SnapshotPath(id))
	}
	for i := range int64(measured) {
		calls = 0
		f.commit(c, f.step(commits+i, 1, false))
		mean, most = mean+float64(calls)/measured, max(most, calls)
	}
	return mean, most
}

func TestACommitsStorageCallsDoNotGrowWithTheTable(t *testing.T) {
	small, _ := callsPerCommit(t, 10, 10)
	if large, _ := callsPerCommit(t, 200, 5000); large > 1.1*small {
		t.Errorf("a commit makes %.1f calls in a small table, and %.1f in a large one", small, large)
	}
}

func BenchmarkStorageCalls(b *testing.B) {
	for _, size := range [][2]int{{10, 10}, {1000, 10}, {10_000, 10}, {10, 500}, {10, 5000}} {
		b.Run(fmt.Sprintf("commits=%d/partitions=%d", size[0], size[1]), func(b *testing.B) {
			for b.Loop() {
				mean, most := callsPerCommit(b, int64(size[0]), size[1])
				b.ReportMetric(mean, "calls/commit")
				b.ReportMetric(float64(most), "most-calls")
			}
		})
	}
}

func TestTheLogStaysSmall(t *testing.T) {
	f := newFixture(t)
	c, dir := f.begin(f.files, 0), f.table("d.rows").Dir()
	for offset := range int64(4 * commit.DefaultKeep) {
		f.commit(c, f.step(offset, 1, false))
		f.must(f.files.Delete(t.Context(), dir.SnapshotPath(offset)))
		var files, bytes int64
		for _, folder := range []string{"_ingestd", "consumer"} {
			for info, err := range f.files.Walk(t.Context(), fileio.Join(dir.Root, folder)) {
				f.must(err)
				files, bytes = files+1, bytes+info.Size
			}
		}
		// A record and its settlement for each one that is kept, and for a quarter more.
		if files > 2*(commit.DefaultKeep+commit.DefaultKeep/4) || bytes > 160<<10 {
			t.Fatalf("after %d commits the log and the pins are %d files of %d bytes", offset+1, files, bytes)
		}
	}
}
