package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"ingestd/fileio"
	"ingestd/table"
)

const (
	managedOption   = "metastore.partitioned-table"
	legacyLTZOption = "orc.timestamp-ltz.legacy.type"
)

// Options are what every kind of catalog takes. Their methods hold the rules that all kinds share.
type Options struct {
	// Properties are the catalog's options. Those named table-default.* are stored in new tables.
	// Those named table-runtime.* hold at creation and at each load, and are never stored.
	Properties map[string]string
	// Validate may refuse a table that is about to be created or altered. The handle has the real
	// path and the options in effect; it is not for reading or writing.
	Validate func(*table.Table) error
	// TableStore gives a table that is being loaded its own Store, in place of t.Store().
	TableStore func(ctx context.Context, t *table.Table) (fileio.Store, error)
	Logger     *slog.Logger     // by default, nothing is logged
	Now        func() time.Time // by default time.Now
	NewUUID    func() string    // by default random
}

func (o Options) withDefaults() Options {
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.NewUUID == nil {
		o.NewUUID = uuid.NewString
	}
	return o
}

// layer returns the table options under a prefix. None of them can move a table or pick its branch.
func (o Options) layer(prefix string) table.Options {
	layer := table.Options{}
	for key, value := range o.Properties {
		if name, ok := strings.CutPrefix(key, prefix); ok && name != "path" && name != "branch" {
			layer[name] = value
		}
	}
	return layer
}

// Stored is what a catalog has of one table or branch, before any option is laid over it.
type Stored struct {
	// Config has Store, Location, Identifier, ID, Schema and History.
	Config table.Config
	// Manageable says that the catalog can keep this table's partitions: it has the capability,
	// and the table is not external.
	Manageable bool
}

// Load implements Catalog.LoadTable over a function that finds one table or branch.
func (o Options) Load(ctx context.Context, id Identifier, perCall table.Options,
	find func(context.Context, Identifier) (Stored, error),
) (*table.Table, error) {
	o = o.withDefaults()
	branch, chosen := perCall["branch"]
	if chosen && id.Branch != "" && id.OnBranch(branch) != id {
		return nil, invalidf("%s is asked for with the option branch=%s; give one of the two", id, branch)
	}
	stored, err := findValid(ctx, id.OnBranch(cmp.Or(id.Branch, branch)), find)
	if err != nil {
		return nil, err
	}
	// Paimon's readers and writers follow a stored branch option too.
	if target := id.OnBranch(stored.Config.Schema.Options["branch"]); !chosen && id.Branch == "" && target != id {
		if stored, err = findValid(ctx, target, find); err != nil {
			return nil, err
		}
	}
	t, err := o.open(ctx, stored, perCall)
	if err != nil {
		return nil, err
	}
	return o.withFallback(ctx, t, find)
}

func findValid(ctx context.Context, id Identifier, find func(context.Context, Identifier) (Stored, error)) (Stored, error) {
	if err := id.Validate(); err != nil {
		return Stored{}, err
	}
	return find(ctx, id)
}

func (o Options) open(ctx context.Context, stored Stored, perCall table.Options) (*table.Table, error) {
	t, err := o.overlay(stored, perCall)
	if err != nil {
		return nil, err
	}
	c := t.Config()
	if s := t.Settings(); s.FormatTable && s.ManagedPartitions && !stored.Manageable {
		o.Logger.WarnContext(ctx, "this catalog cannot manage the table's partitions, so they are read from its folders; "+
			"reset "+managedOption+" to repair it", "table", c.Identifier.String())
		c.Overrides[managedOption] = "false"
	}
	if o.TableStore != nil {
		if c.Store, err = o.TableStore(ctx, t); err != nil {
			return nil, err
		}
	}
	return table.New(c)
}

// overlay lays the runtime and per-call options over the stored ones.
func (o Options) overlay(stored Stored, perCall table.Options) (*table.Table, error) {
	c := stored.Config
	c.Now, c.NewUUID, c.Overrides = o.Now, o.NewUUID, nil
	plain, plainErr := table.New(c)
	c.Overrides = o.layer("table-runtime.")
	maps.Copy(c.Overrides, perCall)
	t, err := table.New(c)
	if err != nil {
		return nil, err
	}
	if plainErr == nil {
		keys := append(slices.Sorted(maps.Keys(layoutOptions)), "bucket", managedOption, legacyLTZOption)
		if t.IsFormatTable() {
			keys = append(keys, formatTableKeys(plain.Options(), t.Options())...)
		}
		if key := firstChanged(plain.Options(), t.Options(), keys); key != "" {
			return nil, invalidf("%s: a runtime or per-call option cannot change %s, as readers go by the stored value", c.Identifier, key)
		}
	}
	return t, nil
}

func (o Options) withFallback(ctx context.Context, t *table.Table, find func(context.Context, Identifier) (Stored, error)) (*table.Table, error) {
	fallback, primary := t.Options()["scan.fallback-branch"], t.Options()["scan.primary-branch"]
	if fallback != "" && primary != "" {
		return nil, invalidf("%s: set only one of scan.fallback-branch and scan.primary-branch", t.Identifier())
	}
	id := t.Identifier().OnBranch(fallback + primary)
	if fallback+primary == "" || id == t.Identifier() {
		return t, nil
	}
	stored, err := findValid(ctx, id, find)
	if errors.Is(err, ErrBranchNotFound) || errors.Is(err, ErrTableNotFound) {
		o.Logger.WarnContext(ctx, "the fallback branch is missing, so reads go without it", "table", t.Identifier().String(), "branch", id.Branch)
		return t, nil
	}
	if err != nil {
		return nil, err
	}
	c := t.Config()
	if c.Fallback, err = o.open(ctx, stored, nil); err != nil {
		return nil, err
	}
	return table.New(c)
}

// NewSchema returns the first schema of a table, to be stored as it is. The draft has the schema
// that was asked for, and the place where the table will be.
func (o Options) NewSchema(draft Stored) (*table.Schema, error) {
	o = o.withDefaults()
	if id := draft.Config.Identifier; id.Branch != "" {
		return nil, invalidf("%s names a branch; create the table, and then the branch", id)
	}
	s := draft.Config.Schema.Clone()
	var next int
	s.Fields, next = table.AssignIDs(s.Fields, 0)
	s.ID, s.HighestFieldID, s.TimeMillis, s.Nonce = 0, next-1, o.Now().UnixMilli(), o.NewUUID()
	options := table.Options{"partition.legacy-name": "false", "orc.timestamp-ltz.legacy.type": "false"}
	maps.Copy(options, o.layer("table-default."))
	maps.Copy(options, s.Options)
	s.Options = options
	for i := range s.Fields {
		if slices.Contains(s.PrimaryKeys, s.Fields[i].Name) {
			s.Fields[i].Type.NotNull = true
		}
	}
	if options["scan.fallback-branch"]+options["scan.primary-branch"] != "" {
		return nil, invalidf("%s: a new table has no branch to fall back on; set that option once the branch exists", draft.Config.Identifier)
	}
	draft.Config.Schema = s
	return s, o.check(draft, true)
}

// NextSchema returns the schema that the changes lead to, or nil if they change nothing. With
// hasData, the options that say where rows lie cannot change.
func (o Options) NextSchema(current Stored, hasData bool, changes []Change) (*table.Schema, error) {
	o = o.withDefaults()
	old := current.Config.Schema
	s, err := Apply(old, changes)
	if err == nil && hasData && len(s.PrimaryKeys) != len(old.PrimaryKeys) {
		err = invalidf("the primary key cannot be dropped once the table has data")
	}
	if err == nil && hasData {
		err = checkLayoutKept(old.Options, s.Options)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", current.Config.Identifier, err)
	}
	if sameSchema(old, s) {
		return nil, nil //nolint:nilnil // There is nothing to store.
	}
	s.TimeMillis, s.Nonce = o.Now().UnixMilli(), o.NewUUID()
	current.Config.Schema = s
	// A table that wrongly carries the option can still be altered, and so repaired.
	turnedOn := firstChanged(old.Options, s.Options, []string{managedOption, "format-table.implementation"}) != ""
	return s, o.check(current, turnedOn)
}

func (o Options) check(stored Stored, checkManaged bool) error {
	id, s := stored.Config.Identifier, stored.Config.Schema
	if err := s.Validate(); err != nil {
		return invalidf("%s: %w", id, err)
	}
	t, err := o.overlay(stored, nil)
	if err != nil {
		return err
	}
	if set := t.Settings(); checkManaged && set.FormatTable && set.ManagedPartitions {
		if !stored.Manageable || strings.EqualFold(s.Options["format-table.implementation"], "engine") {
			return invalidf("%s: %s needs an internal format table in a REST catalog, without format-table.implementation=engine", id, managedOption)
		}
	}
	if o.Validate != nil {
		if err := o.Validate(t); err != nil {
			return invalidf("%s: %w", id, err)
		}
	}
	return nil
}
