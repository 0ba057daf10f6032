package provider

import (
	"fmt"

	"github.com/parquet-go/parquet-go"

	"ingestd/record"
)

// nodeFor maps a type to Parquet as Paimon does.
func nodeFor(t *record.Type) (parquet.Node, error) {
	if t.Wide() {
		return nil, fmt.Errorf("%s is too precise for this provider", t)
	}
	switch t.Kind {
	case record.Boolean:
		return parquet.Leaf(parquet.BooleanType), nil
	case record.TinyInt:
		return parquet.Int(8), nil
	case record.SmallInt:
		return parquet.Int(16), nil
	case record.Int:
		return parquet.Int(32), nil
	case record.BigInt:
		return parquet.Int(64), nil
	case record.Float:
		return parquet.Leaf(parquet.FloatType), nil
	case record.Double:
		return parquet.Leaf(parquet.DoubleType), nil
	case record.Char, record.VarChar:
		return parquet.String(), nil
	case record.Binary, record.VarBinary:
		return parquet.Leaf(parquet.ByteArrayType), nil
	case record.Date:
		return parquet.Date(), nil
	case record.Time:
		return parquet.Time(parquet.Millisecond), nil
	case record.Decimal:
		if is64(t) {
			return parquet.Decimal(t.Scale, t.Precision, parquet.Int64Type), nil
		}
		return parquet.Decimal(t.Scale, t.Precision, parquet.Int32Type), nil
	case record.Timestamp, record.TimestampLTZ:
		if divisor(t) == 1 {
			return parquet.TimestampAdjusted(parquet.Microsecond, t.Kind == record.TimestampLTZ), nil
		}
		return parquet.TimestampAdjusted(parquet.Millisecond, t.Kind == record.TimestampLTZ), nil
	default:
		return nil, fmt.Errorf("%s is not a flat type", t)
	}
}

func isTimestamp(t *record.Type) bool {
	return t.Kind == record.Timestamp || t.Kind == record.TimestampLTZ
}

func is64(t *record.Type) bool {
	return t.Kind == record.BigInt || isTimestamp(t) || t.Kind == record.Decimal && t.Precision > 9
}

// divisor turns a column's integers into the file's: coarse timestamps are stored in milliseconds.
func divisor(t *record.Type) int64 {
	if isTimestamp(t) && t.Precision <= 3 {
		return 1000
	}
	return 1
}

func toParquet(t *record.Type, v record.Value) parquet.Value {
	switch {
	case !v.Valid:
		return parquet.NullValue()
	case t.Layout() == record.LayoutBytes:
		return parquet.ByteArrayValue(v.Bytes)
	case t.Kind == record.Boolean:
		return parquet.BooleanValue(v.Int != 0)
	case t.Kind == record.Float:
		return parquet.FloatValue(float32(v.Float))
	case t.Kind == record.Double:
		return parquet.DoubleValue(v.Float)
	case is64(t):
		return parquet.Int64Value(v.Int / divisor(t))
	default:
		return parquet.Int32Value(int32(v.Int))
	}
}

func fromParquet(t *record.Type, v parquet.Value) record.Value {
	out := record.Value{Valid: !v.IsNull()}
	switch {
	case !out.Valid:
	case t.Layout() == record.LayoutBytes:
		out.Bytes = v.ByteArray()
	case t.Kind == record.Float:
		out.Float = float64(v.Float())
	case t.Kind == record.Double:
		out.Float = v.Double()
	case is64(t):
		out.Int = v.Int64() * divisor(t)
	default:
		out.Int = int64(v.Int32())
	}
	return out
}
