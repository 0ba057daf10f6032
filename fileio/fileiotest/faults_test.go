package fileiotest

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"ingestd/fileio"
)

func TestCrashDropsOrTearsOnlyItsOwnOpenFiles(t *testing.T) {
	outcomes := map[string]bool{}
	for seed := range uint64(50) {
		clock := time.Unix(int64(seed), 0)
		m := NewMemory(func() time.Time { return clock })
		s := &suite{t, m, t.Context(), "/t"}
		s.write("closed")
		ours, err := m.Create(s.ctx, "/t/ours")
		s.must(err)
		theirs, err := m.Process().Create(s.ctx, "/t/theirs")
		s.must(err)
		_, _ = ours.Write([]byte("ab"))
		m.Crash(rand.New(rand.NewPCG(seed, 0)))
		s.wantErr("Close", ours.Close(), ErrCrashed)
		s.must(theirs.Close())
		s.wantContent("closed", "closed")
		if info, err := m.Stat(s.ctx, "file:/t/theirs"); err != nil || !info.ModTime.Equal(clock) {
			t.Errorf("Stat = %v, %v", info, err)
		}
		left, err := m.ReadFile(s.ctx, "/t/ours")
		if err != nil {
			left = []byte("dropped")
		}
		outcomes[string(left)] = true
	}
	if len(outcomes) != 4 || !outcomes["dropped"] || !outcomes["a"] {
		t.Errorf("outcomes are %v", outcomes)
	}
}

func TestAFaultFailsACallBeforeOrAfterItHappens(t *testing.T) {
	for _, op := range []fileio.Op{fileio.OpPublish, fileio.OpWrite, fileio.OpClose} {
		for _, applied := range []bool{false, true} {
			m := NewMemory(nil)
			s := &suite{t, m, t.Context(), "/t"}
			store := Hook(m, func(_ context.Context, call Call) Fault {
				if call.Op != op || !strings.HasSuffix(call.Path, "/f") {
					return Fault{}
				}
				return Fault{Err: syscall.ENOSPC, Applied: applied}
			})
			if op == fileio.OpPublish {
				s.wantErr("Publish", store.Publish(s.ctx, "/t/f", nil), syscall.ENOSPC)
			} else {
				w, err := store.Create(s.ctx, "/t/f")
				s.must(err)
				if _, err = w.Write([]byte("x")); errors.Is(err, syscall.ENOSPC) != (op == fileio.OpWrite) {
					t.Errorf("Write = %v", err)
				}
				s.wantErr("Close", w.Close(), syscall.ENOSPC)
				w.Abort()
			}
			s.wantExists("f", applied && op != fileio.OpWrite)
		}
	}
}
