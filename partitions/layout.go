package partitions

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"ingestd/record"
)

// DefaultName is Paimon's default for the option partition.default-name.
const DefaultName = "__DEFAULT_PARTITION__"

// maxNameBytes is the longest folder name of common file systems.
const maxNameBytes = 255

// The causes in a ValueError.
var (
	ErrNameTooLong = errors.New("its folder name would pass 255 bytes")
	ErrUnsafeValue = errors.New("it cannot name a folder")
)

// ValueError says that one partition value cannot be stored. The fault is the record's.
type ValueError struct {
	Key, Value string
	Err        error
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("partition key %q has the value %.64q: %v", e.Key, e.Value, e.Err)
}

func (e *ValueError) Unwrap() error { return e.Err }

// Layout is how one table names its partitions.
type Layout struct {
	Fields      []record.Field // the partition keys, in order
	DefaultName string         // stands for null and blank values; DefaultName if empty
	LegacyNames bool           // partition.legacy-name
	ValueOnly   bool           // folders are v1/v2, not k1=v1/k2=v2
}

func (l Layout) defaultName() string { return cmp.Or(l.DefaultName, DefaultName) }

// Check refuses keys whose folder names other engines would not reproduce.
func (l Layout) Check() error {
	for _, f := range l.Fields {
		switch f.Type.Kind {
		case record.Binary, record.VarBinary, record.Float, record.Double, record.Array, record.Map, record.Row, record.Other:
			return fmt.Errorf("partition key %q is %s, for which Paimon's readers agree on no folder name; "+
				"partition by a STRING, integer or DATE column", f.Name, f.Type)
		case record.TimestampLTZ:
			if !l.LegacyNames {
				return fmt.Errorf("partition key %q is %s, whose folder name depends on each reader's time zone; "+
					"partition by a STRING or DATE column derived from it", f.Name, f.Type)
			}
		default:
		}
	}
	return nil
}

// Spec renders one value for each key. Null and blank values become the default name.
func (l Layout) Spec(values []record.Value) (Spec, error) {
	if len(values) != len(l.Fields) {
		return nil, fmt.Errorf("%d values for %d partition keys", len(values), len(l.Fields))
	}
	spec := make(Spec, len(values))
	for i, v := range values {
		f := &l.Fields[i]
		spec[i] = Pair{f.Name, l.defaultName()}
		if !v.Valid {
			continue
		}
		text, err := render(&f.Type, v, l.LegacyNames)
		if err != nil {
			return nil, fmt.Errorf("partition key %q: %w", f.Name, err)
		}
		if strings.TrimFunc(text, isJavaSpace) != "" {
			spec[i].Value = text
		}
	}
	return spec, nil
}

func isJavaSpace(r rune) bool {
	if r == 0x85 || r == 0xa0 || r == 0x2007 || r == 0x202f {
		return false
	}
	return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f
}

// Order returns spec in the order of the keys, which it must match exactly.
func (l Layout) Order(spec Spec) (Spec, error) {
	if len(spec) != len(l.Fields) {
		return nil, fmt.Errorf("partition %q has %d keys, but the table has %d", spec, len(spec), len(l.Fields))
	}
	ordered := make(Spec, len(spec))
	for i, f := range l.Fields {
		value, ok := spec.Get(f.Name)
		if !ok {
			return nil, fmt.Errorf("partition %q lacks the key %q", spec, f.Name)
		}
		ordered[i] = Pair{f.Name, value}
	}
	return ordered, nil
}

// Values parses a spec back into one value for each key. The default name is null.
func (l Layout) Values(spec Spec) ([]record.Value, error) {
	spec, err := l.Order(spec)
	if err != nil {
		return nil, err
	}
	values := make([]record.Value, len(spec))
	for i, p := range spec {
		if p.Value == l.defaultName() {
			continue
		}
		if values[i], err = ParseValue(&l.Fields[i].Type, p.Value); err != nil {
			return nil, fmt.Errorf("partition %q: key %q: %w", spec, p.Key, err)
		}
	}
	return values, nil
}

// Path returns the partition's folder below the table, with no slash at either end. A value that
// cannot form one gives a *ValueError.
func (l Layout) Path(spec Spec) (string, error) { return l.path(spec, true) }

// ExistingPath is Path without the limit on length, for folders that others made on object stores.
func (l Layout) ExistingPath(spec Spec) (string, error) { return l.path(spec, false) }

func (l Layout) path(spec Spec, limited bool) (string, error) {
	spec, err := l.Order(spec)
	if err != nil {
		return "", err
	}
	names := make([]string, len(spec))
	for i, p := range spec {
		name := escape(p.Value)
		if !l.ValueOnly {
			name = escape(p.Key) + "=" + name
		}
		switch {
		case p.Value == "" || name == "." || name == "..":
			return "", &ValueError{p.Key, p.Value, ErrUnsafeValue}
		case limited && l.ValueOnly && p.Value != l.defaultName() && (name[0] == '_' || name[0] == '.'):
			return "", &ValueError{p.Key, p.Value, fmt.Errorf("%w: readers skip names that start with %q", ErrUnsafeValue, name[0])}
		case limited && len(name) > maxNameBytes:
			return "", &ValueError{p.Key, p.Value, ErrNameTooLong}
		}
		names[i] = name
	}
	return strings.Join(names, "/"), nil
}

// PathOf is Spec and then Path.
func (l Layout) PathOf(values []record.Value) (string, error) {
	spec, err := l.Spec(values)
	if err != nil {
		return "", err
	}
	return l.Path(spec)
}

// ParseFolder returns the value that a folder's name gives to the key at the given level. It
// reports false for a folder that is hidden or belongs to no partition.
func (l Layout) ParseFolder(level int, name string) (value string, ok bool) {
	if level >= len(l.Fields) || name == "" {
		return "", false
	}
	if l.ValueOnly {
		value = Unescape(name)
		return value, value == l.defaultName() || name[0] != '_' && name[0] != '.'
	}
	key, value, _ := strings.Cut(name, "=")
	return Unescape(value), value != "" && !strings.Contains(value, "=") && Unescape(key) == l.Fields[level].Name
}
