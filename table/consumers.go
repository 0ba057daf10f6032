package table

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"ingestd/fileio"
)

// Consumer is a pin that keeps every snapshot from NextSnapshot on from expiring.
type Consumer struct {
	ID           string
	NextSnapshot int64
	ModTime      time.Time
}

func (d Dir) consumerPath(id string) string { return d.Path("consumer", "consumer-"+id) }

// WriteConsumer creates or moves a pin.
func (t *Table) WriteConsumer(ctx context.Context, id string, nextSnapshot int64) error {
	if err := CheckName("consumer", id); err != nil {
		return err
	}
	return t.Store().WriteFile(ctx, t.dir.consumerPath(id), fmt.Appendf(nil, `{"nextSnapshot":%d}`, nextSnapshot))
}

// readConsumer reads one pin, without its ModTime, or returns fs.ErrNotExist.
func (t *Table) readConsumer(ctx context.Context, id string) (*Consumer, error) {
	if err := checkFileName(id); err != nil {
		return nil, CheckName("consumer", id)
	}
	return readParsed(ctx, t.Store(), t.dir.consumerPath(id), func(data []byte) (*Consumer, error) {
		var in struct {
			Next *int64 `json:"nextSnapshot"`
		}
		// Not permanent: Java rewrites these files in place, so a reader may catch one half written.
		if err := json.Unmarshal(data, &in); err != nil || in.Next == nil {
			return nil, fmt.Errorf("%w: a consumer lacks its nextSnapshot", ErrCorrupt)
		}
		return &Consumer{ID: id, NextSnapshot: *in.Next}, nil
	})
}

// ConsumerIDs lists the pins without reading them.
func (t *Table) ConsumerIDs(ctx context.Context) ([]string, error) {
	var ids []string
	err := t.dir.named(ctx, "consumer", func(id string, _ fileio.Info) { ids = append(ids, id) })
	return ids, err
}

// Consumers reads all pins, by id.
func (t *Table) Consumers(ctx context.Context) ([]Consumer, error) {
	var listed, consumers []Consumer
	err := t.dir.named(ctx, "consumer", func(id string, info fileio.Info) {
		listed = append(listed, Consumer{ID: id, ModTime: info.ModTime})
	})
	if err != nil {
		return nil, err
	}
	for _, c := range listed {
		stored, err := t.readConsumer(ctx, c.ID)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		c.NextSnapshot = stored.NextSnapshot
		consumers = append(consumers, c)
	}
	return consumers, nil
}

// DeleteConsumers removes those of the pins that exist.
func (t *Table) DeleteConsumers(ctx context.Context, ids ...string) error {
	paths := make([]string, len(ids))
	for i, id := range ids {
		if err := checkFileName(id); err != nil {
			return CheckName("consumer", id)
		}
		paths[i] = t.dir.consumerPath(id)
	}
	return t.Store().Delete(ctx, paths...)
}
