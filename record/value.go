package record

import (
	"bytes"
	"cmp"
	"math"
)

// Value is one value of a type that is not nested, held as its Layout says. The zero Value is null.
type Value struct {
	Valid bool
	Int   int64
	Aux   int64
	Float float64
	Bytes []byte
}

// Value returns row i of a column that is not nested. Its Bytes are the column's own.
func (c *Column) Value(i int) Value {
	if c.Nulls[i] {
		return Value{}
	}
	switch c.Layout {
	case LayoutInt:
		return Value{Valid: true, Int: c.Ints[i]}
	case LayoutWide:
		return Value{Valid: true, Int: c.Ints[i], Aux: c.Aux[i]}
	case LayoutFloat:
		return Value{Valid: true, Float: c.Floats[i]}
	case LayoutBytes:
		return Value{Valid: true, Bytes: c.Bytes(i)}
	default:
		panic("record: Value of a nested column")
	}
}

// AppendValue adds v as a row. Only null can be added to a nested column.
func (c *Column) AppendValue(v Value) {
	switch {
	case !v.Valid:
		c.AppendNull()
	case c.Layout == LayoutInt:
		c.AppendInt(v.Int)
	case c.Layout == LayoutWide:
		c.AppendWide(v.Int, v.Aux)
	case c.Layout == LayoutFloat:
		c.AppendFloat(v.Float)
	case c.Layout == LayoutBytes:
		c.AppendBytes(v.Bytes)
	default:
		panic("record: AppendValue to a nested column")
	}
}

// Compare orders two values of type t that are not null, as Paimon does: text by its UTF-8 bytes,
// -0.0 below 0.0, and NaN above all other numbers.
func Compare(t *Type, a, b Value) int {
	switch t.Layout() {
	case LayoutBytes:
		return bytes.Compare(a.Bytes, b.Bytes)
	case LayoutFloat:
		return cmp.Compare(floatRank(a.Float), floatRank(b.Float))
	case LayoutWide:
		if t.Kind == Decimal {
			return cmp.Or(cmp.Compare(a.Aux, b.Aux), cmp.Compare(uint64(a.Int), uint64(b.Int)))
		}
		return cmp.Or(cmp.Compare(a.Int, b.Int), cmp.Compare(a.Aux, b.Aux))
	default:
		return cmp.Compare(a.Int, b.Int)
	}
}

func floatRank(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	bits := int64(math.Float64bits(f))
	if bits < 0 {
		return bits ^ math.MaxInt64
	}
	return bits
}

// Stats describes one column of a file. Min and Max enclose every value; null means unknown.
type Stats struct {
	Min, Max Value
	Nulls    int64 // -1 if unknown
}
