package commit

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"ingestd/checkpoint"
	"ingestd/fileio/fileiotest"
)

func TestAHoldDelaysOtherWritersOnlySoLong(t *testing.T) {
	for name, c := range map[string]struct {
		hold func(*testing.T, *Committer)
		want time.Duration
	}{
		"none":     {func(*testing.T, *Committer) {}, 0},
		"released": {func(t *testing.T, c *Committer) { time.AfterFunc(12*time.Second, c.Hold(t.Context())) }, 12 * time.Second},
		"endless":  {func(t *testing.T, c *Committer) { t.Cleanup(c.Hold(t.Context())) }, holdLimit},
		"dead":     {func(t *testing.T, c *Committer) { _ = c.log.WriteHold(t.Context(), "last") }, holdExpiry},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				committer := &Committer{log: checkpoint.Open(fileiotest.NewMemory(time.Now), "/t", "p"), opts: Options{Logger: slog.New(slog.DiscardHandler)}}
				c.hold(t, committer)
				synctest.Wait()
				started := time.Now()
				committer.honourHold(t.Context())
				if waited := time.Since(started); waited < c.want || waited > c.want+time.Second {
					t.Errorf("waited %s, want %s", waited, c.want)
				}
				if _, err := committer.log.ReadHold(t.Context()); (err == nil) != (name == "endless") {
					t.Errorf("reading the hold afterwards gave %v", err)
				}
			})
		})
	}
}
