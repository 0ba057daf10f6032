// Package rowcodec turns one row of a batch into bytes and back, in the row encoding of Paimon's
// .row files: a null bitmap, then the values that are not null, unpadded and little-endian.
//
// Every value of a column's type comes back exactly. The bytes do not describe their own types.
package rowcodec

import (
	"encoding/binary"
	"math"
	"math/bits"

	"ingestd/record"
)

// Append adds the encoding of one row of b to dst. It allocates only to grow dst.
func Append(dst []byte, b *record.Batch, row int) []byte {
	return appendMembers(dst, b.Columns, row)
}

func appendBitmap(dst []byte, n int) []byte {
	for ; n > 0; n -= 8 {
		dst = append(dst, 0)
	}
	return dst
}

func appendMembers(dst []byte, columns []record.Column, row int) []byte {
	bitmap := len(dst)
	dst = appendBitmap(dst, len(columns))
	for i := range columns {
		if c := &columns[i]; c.Nulls[row] {
			dst[bitmap+i>>3] |= 1 << (i & 7)
		} else {
			dst = appendValue(dst, c, row)
		}
	}
	return dst
}

func appendElements(dst []byte, c *record.Column, from, to int) []byte {
	dst = binary.AppendUvarint(dst, uint64(to-from))
	bitmap := len(dst)
	dst = appendBitmap(dst, to-from)
	for i := range to - from {
		if c.Nulls[from+i] {
			dst[bitmap+i>>3] |= 1 << (i & 7)
		} else {
			dst = appendValue(dst, c, from+i)
		}
	}
	return dst
}

func appendValue(dst []byte, c *record.Column, row int) []byte {
	le := binary.LittleEndian
	switch c.Type.Kind {
	case record.Boolean, record.TinyInt:
		return append(dst, byte(c.Ints[row]))
	case record.SmallInt:
		return le.AppendUint16(dst, uint16(c.Ints[row]))
	case record.Int, record.Date, record.Time:
		return le.AppendUint32(dst, uint32(c.Ints[row]))
	case record.Float:
		return le.AppendUint32(dst, math.Float32bits(float32(c.Floats[row])))
	case record.Double:
		return le.AppendUint64(dst, math.Float64bits(c.Floats[row]))
	case record.Char, record.VarChar, record.Binary, record.VarBinary:
		v := c.Bytes(row)
		return append(binary.AppendUvarint(dst, uint64(len(v))), v...)
	case record.Timestamp, record.TimestampLTZ:
		return appendTimestamp(dst, c, row)
	case record.Array, record.Map:
		for i := range c.Children {
			dst = appendElements(dst, &c.Children[i], int(c.Offsets[row]), int(c.Offsets[row+1]))
		}
		return dst
	case record.Row:
		return appendMembers(dst, c.Children, row)
	default:
		if c.Layout == record.LayoutWide {
			return appendWideDecimal(dst, c.Ints[row], c.Aux[row])
		}
		return le.AppendUint64(dst, uint64(c.Ints[row]))
	}
}

func appendTimestamp(dst []byte, c *record.Column, row int) []byte {
	millis, micros := c.Ints[row]/1000, c.Ints[row]%1000
	if micros < 0 {
		millis, micros = millis-1, micros+1000
	}
	dst = binary.LittleEndian.AppendUint64(dst, uint64(millis))
	if c.Type.Precision <= 3 {
		return dst
	}
	nanos := micros * 1000
	if c.Layout == record.LayoutWide {
		nanos += c.Aux[row]
	}
	return binary.AppendUvarint(dst, uint64(nanos))
}

// appendWideDecimal writes the shortest big-endian two's complement, as Java's BigInteger does.
func appendWideDecimal(dst []byte, low, high int64) []byte {
	sign := high >> 63
	length := bits.Len64(uint64(low ^ sign))
	if high != sign {
		length = 64 + bits.Len64(uint64(high^sign))
	}
	n := length/8 + 1
	var whole [16]byte
	binary.BigEndian.PutUint64(whole[:], uint64(high))
	binary.BigEndian.PutUint64(whole[8:], uint64(low))
	return append(append(dst, byte(n)), whole[16-n:]...)
}
