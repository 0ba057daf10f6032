package commit

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"ingestd/checkpoint"
	"ingestd/table"
)

// Share says whose dead letters a file holds.
type Share struct {
	Ours bool // some are this log's
	// Others are then new files with the rest.
	Others []checkpoint.File
}

// overwrite turns change into the replacement of w's partitions as parent has them. Other logs may
// write to the same table of dead letters at any moment, so what is theirs is only settled here.
func (c *Committer) overwrite(ctx context.Context, change *table.Change, w *checkpoint.Write, sw *snapshotWrite, parent *table.Snapshot) error {
	change.Kind = table.Overwrite
	for e, err := range sw.table.LiveEntries(ctx, parent, w.Overwrite...) {
		share := Share{Ours: true}
		if err == nil && w.Role == checkpoint.RoleDeadLetters && c.opts.ShareLetters != nil {
			share, err = c.shareOf(ctx, sw, e)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return errors.Join(table.ErrFilesChanged, err)
		}
		if err != nil {
			return err
		}
		if share.Ours {
			change.Deleted = append(change.Deleted, e.Clone())
		}
		for i := range share.Others {
			change.Added = append(change.Added, entryOf(&share.Others[i]))
		}
	}
	return nil
}

func (c *Committer) shareOf(ctx context.Context, sw *snapshotWrite, e *table.Entry) (Share, error) {
	entry := e.Clone()
	if share, known := sw.shares[entry.File.Name]; known {
		return share, nil
	}
	share, err := c.opts.ShareLetters(ctx, sw.table, entry)
	if err == nil {
		if sw.shares == nil {
			sw.shares = map[string]Share{}
		}
		sw.shares[entry.File.Name] = share
	}
	return share, err
}

// Freshen moves the undecided files of w that are growing old to fresh names. A rewrite does that
// before it is decided: its files cannot be rebuilt afterwards, and other writers would wait for the copying.
func (c *Committer) Freshen(ctx context.Context, w *checkpoint.Write) error {
	if len(w.Files) == 0 || w.Files[0].Staged != "" {
		return nil
	}
	return c.run(ctx, func(ctx context.Context) error {
		t, err := c.load(ctx, c.nameOf(w.Role))
		if err != nil {
			return err
		}
		return c.eachFile(ctx, w.Files, func(ctx context.Context, f *checkpoint.File) error {
			if time.Since(f.Created) < maxFileAge/2 {
				return nil
			}
			return copyToFreshName(ctx, t, f)
		})
	})
}
