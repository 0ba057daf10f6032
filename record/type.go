// Package record holds Paimon's types and the typed column batches that every other package
// passes rows in. It imports nothing else of ingestd.
package record

import (
	"fmt"
	"math"
	"strings"
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds that ingestd reads and writes, and Other for the rest.
const (
	Boolean Kind = iota + 1
	TinyInt
	SmallInt
	Int
	BigInt
	Float
	Double
	Decimal
	Char
	VarChar // STRING is a VarChar of MaxLength.
	Binary
	VarBinary // BYTES is a VarBinary of MaxLength.
	Date
	Time
	Timestamp
	TimestampLTZ
	Array
	Map
	Row
	// Other is a type such as VARIANT or BLOB, which a schema may carry but no Column can hold.
	Other
)

// MaxLength is the Length of STRING and BYTES.
const MaxLength = math.MaxInt32

// Type is a Paimon data type. Treat one as immutable once it is shared.
type Type struct {
	Kind      Kind
	NotNull   bool
	Length    int     // Char and VarChar in code points; Binary and VarBinary in bytes
	Precision int     // Decimal, Time, Timestamp, TimestampLTZ
	Scale     int     // Decimal
	Key       *Type   // Map
	Elem      *Type   // an Array's element or a Map's value
	Fields    []Field // Row
	Spelling  string  // Other: the type as its schema file gives it, in JSON
}

// Field is a column, or a member of a Row. IDs are unique over a whole schema.
type Field struct {
	ID          int
	Name        string
	Type        Type
	Description string
	Default     *string // what Paimon's writers store in place of null
}

// Nested reports whether t is an Array, Map or Row.
func (t *Type) Nested() bool { return t.Kind == Array || t.Kind == Map || t.Kind == Row }

// Wide reports whether t's values need Column.Aux: a Decimal of more than 18 digits, or a
// timestamp finer than microseconds.
func (t *Type) Wide() bool {
	switch t.Kind {
	case Decimal:
		return t.Precision > 18
	case Timestamp, TimestampLTZ:
		return t.Precision > 6
	default:
		return false
	}
}

// Equal reports whether two types are the same, apart from field ids, descriptions and defaults.
func (t *Type) Equal(u *Type) bool {
	if t == nil || u == nil {
		return t == u
	}
	if t.Kind != u.Kind || t.NotNull != u.NotNull || t.Length != u.Length || t.Precision != u.Precision ||
		t.Scale != u.Scale || t.Spelling != u.Spelling || len(t.Fields) != len(u.Fields) {
		return false
	}
	for i := range t.Fields {
		if t.Fields[i].Name != u.Fields[i].Name || !t.Fields[i].Type.Equal(&u.Fields[i].Type) {
			return false
		}
	}
	return t.Key.Equal(u.Key) && t.Elem.Equal(u.Elem)
}

// String spells t in SQL, as ParseType reads it.
func (t Type) String() string {
	if t.NotNull {
		return t.nullableString() + " NOT NULL"
	}
	return t.nullableString()
}

var plainNames = map[Kind]string{
	Boolean: "BOOLEAN", TinyInt: "TINYINT", SmallInt: "SMALLINT", Int: "INT", BigInt: "BIGINT",
	Float: "FLOAT", Double: "DOUBLE", Date: "DATE",
}

func (t *Type) nullableString() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	case Char:
		return fmt.Sprintf("CHAR(%d)", t.Length)
	case VarChar:
		if t.Length == MaxLength {
			return "STRING"
		}
		return fmt.Sprintf("VARCHAR(%d)", t.Length)
	case Binary:
		return fmt.Sprintf("BINARY(%d)", t.Length)
	case VarBinary:
		if t.Length == MaxLength {
			return "BYTES"
		}
		return fmt.Sprintf("VARBINARY(%d)", t.Length)
	case Time:
		return fmt.Sprintf("TIME(%d)", t.Precision)
	case Timestamp:
		return fmt.Sprintf("TIMESTAMP(%d)", t.Precision)
	case TimestampLTZ:
		return fmt.Sprintf("TIMESTAMP(%d) WITH LOCAL TIME ZONE", t.Precision)
	case Array:
		return "ARRAY<" + t.Elem.String() + ">"
	case Map:
		return "MAP<" + t.Key.String() + ", " + t.Elem.String() + ">"
	case Row:
		members := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			members[i] = quoteName(f.Name) + " " + f.Type.String()
		}
		return "ROW<" + strings.Join(members, ", ") + ">"
	case Other:
		return strings.Trim(t.Spelling, `"`)
	default:
		return plainNames[t.Kind]
	}
}

func quoteName(name string) string {
	if name != "" && strings.IndexFunc(name, func(r rune) bool { return !isWordRune(r) }) < 0 {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
