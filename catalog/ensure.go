package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"ingestd/table"
)

// EnsureTable loads a table, and first creates it and its database if they are absent. An existing
// table keeps its own schema. It never creates a branch.
func EnsureTable(ctx context.Context, c Catalog, id Identifier, schema *table.Schema, options table.Options) (*table.Table, error) {
	t, err := c.LoadTable(ctx, id, options)
	absent := errors.Is(err, ErrTableNotFound) || errors.Is(err, ErrDatabaseNotFound)
	if !absent || id.OnBranch(cmp.Or(id.Branch, options["branch"])).Branch != "" {
		return t, err
	}
	err = c.CreateTable(ctx, id, schema)
	if errors.Is(err, ErrDatabaseNotFound) {
		if err = c.CreateDatabase(ctx, id.Database); err == nil || errors.Is(err, ErrDatabaseExists) {
			err = c.CreateTable(ctx, id, schema)
		}
	}
	if err != nil && !errors.Is(err, ErrTableExists) {
		return nil, err
	}
	return c.LoadTable(ctx, id, options)
}

// EnsureChanges is AlterTable for callers that race or repeat. It passes over a column that has
// been added, whatever its type, and a type that is wide enough. So check the schema afterwards.
func EnsureChanges(ctx context.Context, c Catalog, id Identifier, changes ...Change) error {
	var last []Change
	var refused error
	for {
		t, err := c.LoadTable(ctx, id, table.Options{"branch": cmp.Or(id.Branch, "main")})
		if err != nil {
			return err
		}
		left := slices.DeleteFunc(slices.Clone(changes), func(ch Change) bool { return ch.satisfied(t.Schema()) })
		if len(left) == 0 {
			return nil
		}
		if refused != nil && len(left) >= len(last) {
			return refused // No one else's change explains it.
		}
		refused, last = c.AlterTable(ctx, id, left...), left
		if !errors.Is(refused, ErrColumnExists) && !errors.Is(refused, ErrInvalid) {
			return refused
		}
	}
}

// SwitchBranch loads another branch of t's table; "" is main. It keeps the catalog's runtime
// options, and none that t was loaded with.
func SwitchBranch(ctx context.Context, c Catalog, t *table.Table, branch string) (*table.Table, error) {
	other, err := c.LoadTable(ctx, t.Identifier().OnBranch(""), table.Options{"branch": cmp.Or(branch, "main")})
	if err == nil && other.ID() != t.ID() {
		return nil, refusal(fmt.Errorf("%w: it was dropped and made again", ErrTableNotFound), t.Identifier())
	}
	return other, err
}
