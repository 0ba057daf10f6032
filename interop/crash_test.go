//go:build interop && linux

package interop

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"ingestd/loadtest/crash"
)

var (
	crashKills   = flag.Int("kills", 12, "how many processes the crash test kills")
	crashBacklog = flag.Int64("backlog", 0, "how many records the crash test leaves to backfills, which it kills too")
	crashSeed    = flag.Uint64("crash-seed", 1, "the seed of the crash test")
)

func TestKilledAndStoppedInstancesLoseAndRepeatNothing(t *testing.T) {
	t.Logf("%+v", crash.Run(t, crash.Options{Seed: *crashSeed, Kills: *crashKills, Backlog: *crashBacklog}))
}

func BenchmarkTakeover(b *testing.B) {
	for name, daemons := range map[string]int{"by-another": 3, "lone-restart": 1} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for source, took := range crash.Takeover(b, daemons) {
					b.ReportMetric(took.Seconds(), source+"-s")
				}
			}
		})
	}
}

func BenchmarkOutage(b *testing.B) {
	for b.Loop() {
		const each = 15 * time.Second
		for i, resident := range crash.Outage(b, 6, each) {
			b.ReportMetric(float64(resident)/(1<<20), fmt.Sprintf("MiB-at-%02.0fs", (time.Duration(i)*each).Seconds()))
		}
	}
}
