package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"ingestd/internal/base/retry"
)

// checkDeletions requires each file to delete to be live in the parent, without a deletion vector.
func (c *Commit) checkDeletions(ctx context.Context, parent *Snapshot, base []Manifest) error {
	deleted := c.change.Deleted
	if len(deleted) == 0 {
		return nil
	}
	if c.change.Kind == Append {
		return retry.Permanent(errors.New("an APPEND commit cannot delete files"))
	}
	missing, names := map[string]bool{}, map[string]bool{}
	for i := range deleted {
		missing[string(deleted[i].AppendIdentity(nil))], names[deleted[i].File.Name] = true, true
	}
	if len(missing) != len(deleted) {
		return retry.Permanent(errors.New("the commit deletes a file twice"))
	}
	var identity []byte
	err := c.table.eachLive(ctx, base, partitionsOf(deleted), func(e *Entry) bool {
		identity = e.AppendIdentity(identity[:0])
		delete(missing, string(identity))
		return len(missing) > 0
	})
	if err != nil {
		return err
	}
	for i := range deleted {
		if identity = deleted[i].AppendIdentity(identity[:0]); missing[string(identity)] {
			return retry.Permanent(fmt.Errorf("%w: %s is no longer in the table", ErrFilesChanged, deleted[i].File.Name))
		}
	}
	indexes, err := c.table.IndexFiles(ctx, parent)
	for _, index := range indexes {
		for _, v := range index.DeletionVectors {
			if names[v.DataFile] {
				return retry.Permanent(fmt.Errorf("%w: %s has a deletion vector", ErrFilesChanged, v.DataFile))
			}
		}
	}
	return err
}

// checkBuckets requires the files that stay in a partition to have the bucket count of the new
// ones. Manifests record their count, so none is read unless the table was rescaled.
func (c *Commit) checkBuckets(ctx context.Context, base []Manifest) error {
	t, added := c.table, c.change.Added
	if len(added) == 0 {
		return nil
	}
	total := added[0].TotalBuckets
	for i := range added {
		e := &added[i]
		if e.TotalBuckets != total || (total > 0) != (t.settings.Buckets > 0) || total == 0 || e.Bucket < 0 || e.Bucket >= max(total, 1) {
			return retry.Permanent(fmt.Errorf("%s is in bucket %d of %d, which does not fit the table or the commit's other files",
				e.File.Name, e.Bucket, e.TotalBuckets))
		}
	}
	if total < 0 {
		return nil
	}
	// A deletion repeats its file's count, so it is in one of these manifests too.
	suspects := slices.DeleteFunc(slices.Clone(base), func(m Manifest) bool { return m.TotalBuckets == Some(int64(total)) })
	if len(suspects) == 0 {
		return nil
	}
	leaving := map[string]bool{}
	for i := range c.change.Deleted {
		leaving[string(c.change.Deleted[i].AppendIdentity(nil))] = true
	}
	var clash *Entry
	err := t.eachLive(ctx, suspects, partitionsOf(added), func(e *Entry) bool {
		if e.TotalBuckets > 0 && e.TotalBuckets != total && !leaving[string(e.AppendIdentity(nil))] {
			clash = e
		}
		return clash == nil
	})
	if err != nil || clash == nil {
		return err
	}
	spec, _ := t.PartitionSpec(clash.Partition)
	return retry.Permanent(fmt.Errorf("partition %q has files in %d buckets, but the new ones are in %d; "+
		"rescale it with INSERT OVERWRITE, or set the option bucket back", spec, clash.TotalBuckets, total))
}
