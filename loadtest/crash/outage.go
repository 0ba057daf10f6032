//go:build linux

package crash

import (
	"fmt"
	"os"
	"testing"
	"time"
)

// Outage refuses all of one daemon's requests to storage for some periods, in each of which both
// brokers get about as much JSON as its memory setting. It returns the daemon's resident bytes
// before the first and after each. Then storage comes back, and the tables are judged.
func Outage(t testing.TB, periods int, each time.Duration) []int64 {
	t.Helper()
	const batches, perBatch = 25, 2000
	r := newRig(t, "", "")
	daemon := r.addSlot("run")
	r.send(perBatch)
	r.awaitAll()
	resident := []int64{daemon.resident()}
	r.down.Store(true)
	pace := time.NewTicker(each / batches)
	defer pace.Stop()
	for range periods {
		for range batches {
			r.send(perBatch)
			<-pace.C
		}
		r.checkSlots()
		resident = append(resident, daemon.resident())
	}
	r.down.Store(false)
	r.judge()
	return resident
}

func (s *slot) resident() int64 {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", s.process.Pid))
	s.rig.check(err)
	var size, pages int64
	_, err = fmt.Sscan(string(statm), &size, &pages)
	s.rig.check(err)
	return pages * int64(os.Getpagesize())
}
