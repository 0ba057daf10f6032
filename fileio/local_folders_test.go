package fileio

import (
	"os"
	"slices"
	"testing"
)

func TestEachFolderOnTheWayIsSyncedWhenItGainsAnEntry(t *testing.T) {
	store, root := &local{}, t.TempDir()
	dirs := []string{root, root + "/t", root + "/t/p"}
	write := func(name string, want ...bool) {
		t.Helper()
		before := map[*folder]uint64{}
		for _, dir := range dirs {
			f := store.folders.get(dir)
			before[f] = f.finished
		}
		if err := store.Publish(t.Context(), root+name, nil); err != nil {
			t.Fatal(err)
		}
		var synced []bool
		for _, dir := range dirs {
			f := store.folders.get(dir)
			synced = append(synced, f.finished > before[f])
		}
		if !slices.Equal(synced, want) {
			t.Errorf("%s synced %v, want %v", name, synced, want)
		}
	}
	if err := os.Mkdir(root+"/t", 0o700); err != nil { // as by a process that died before syncing
		t.Fatal(err)
	}
	write("/t/p/a", true, true, true)
	write("/t/p/b", false, false, true)
	write("/t/q/a", false, true, false)
	if err := os.RemoveAll(root + "/t"); err != nil {
		t.Fatal(err)
	}
	write("/t/p/a", true, true, true)
}
