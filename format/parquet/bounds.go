package parquet

import (
	"encoding/binary"
	"math"

	meta "github.com/parquet-go/parquet-go/format"

	"ingestd/format/internal/bound"
	"ingestd/record"
)

// footerBoundBytes is about how long the bounds of longer strings are.
const footerBoundBytes = 128

// writeBounds adds the statistics to a column chunk's metadata.
func writeBounds(w *thriftWriter, b *bound.Bounds, t *record.Type) {
	w.begin(12)
	w.i64(3, b.Nulls)
	// Parquet defines no order for INT96.
	if kind, _ := physical(t); kind != meta.Int96 {
		if s := b.Shortened(t, footerBoundBytes); s.Min.Valid {
			var buffer [16]byte
			w.bytes(5, appendBound(buffer[:0], t, s.Max, 1))
			w.bytes(6, appendBound(buffer[:0], t, s.Min, -1))
			w.flag(7, len(b.Max.Bytes) <= footerBoundBytes)
			w.flag(8, len(b.Min.Bytes) <= footerBoundBytes)
		}
	}
	w.end()
}

// appendBound encodes a bound. A float that is zero takes the given sign, as Parquet asks.
func appendBound(dst []byte, t *record.Type, v record.Value, sign float64) []byte {
	if v.Float == 0 {
		v.Float = math.Copysign(0, sign)
	}
	kind, size := physical(t)
	switch {
	case kind == meta.ByteArray:
		return v.Bytes
	case kind == meta.FixedLenByteArray:
		return appendWide(dst, kind, size, v)
	case kind == meta.Float:
		v.Int = int64(math.Float32bits(float32(v.Float)))
	case kind == meta.Double:
		v.Int = int64(math.Float64bits(v.Float))
	case inMillis(t):
		v.Int /= 1000
	}
	return binary.LittleEndian.AppendUint64(dst, uint64(v.Int))[:size]
}
