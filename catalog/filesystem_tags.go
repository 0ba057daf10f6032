package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"ingestd/table"
)

// bare opens exactly the branch that id names, with only its stored options.
func (c *Filesystem) bare(ctx context.Context, id Identifier) (*table.Table, error) {
	stored, err := findValid(ctx, id, c.find)
	if err != nil {
		return nil, err
	}
	stored.Config.Now = c.opts.Now
	return table.New(stored.Config)
}

func tagName(id Identifier, name string) string { return fmt.Sprintf("%s: tag %q", id, name) }

// ListTags implements Tagger.
func (c *Filesystem) ListTags(ctx context.Context, id Identifier) ([]string, error) {
	t, err := c.bare(ctx, id)
	if err != nil {
		return nil, err
	}
	return t.TagNames(ctx)
}

// CreateTag implements Tagger.
func (c *Filesystem) CreateTag(ctx context.Context, id Identifier, name string, snapshot int64, retained time.Duration) error {
	t, err := c.bare(ctx, id)
	if err != nil {
		return err
	}
	var s *table.Snapshot
	if snapshot == 0 {
		s, err = t.LatestSnapshot(ctx)
	} else {
		s, err = t.Snapshot(ctx, snapshot)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if s == nil {
		return refusal(ErrSnapshotNotFound, tagName(id, name))
	}
	// Asking first keeps the same tag, made twice, from passing for a lost reply.
	if _, err = t.Tag(ctx, name); err == nil {
		err = fs.ErrExist
	} else if errors.Is(err, fs.ErrNotExist) {
		err = t.CreateTag(ctx, name, s, retained)
	}
	if errors.Is(err, fs.ErrExist) {
		return refusal(ErrTagExists, tagName(id, name))
	}
	return err
}

// Tag implements Tagger.
func (c *Filesystem) Tag(ctx context.Context, id Identifier, name string) (*table.Tag, error) {
	t, err := c.bare(ctx, id)
	if err != nil {
		return nil, err
	}
	tag, err := t.Tag(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, refusal(ErrTagNotFound, tagName(id, name))
	}
	return tag, err
}

// DeleteTag implements Tagger. Files that only the tag kept are left to orphan removal.
func (c *Filesystem) DeleteTag(ctx context.Context, id Identifier, name string) error {
	if _, err := c.Tag(ctx, id, name); err != nil && !errors.Is(err, table.ErrCorrupt) {
		return err
	}
	if err := table.CheckName("tag", name); err != nil {
		return err
	}
	return c.store.Delete(ctx, c.dir(id).TagPath(name))
}
