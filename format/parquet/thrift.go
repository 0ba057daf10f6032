package parquet

import "encoding/binary"

// The types of Thrift's compact protocol, in which Parquet keeps its metadata. It is written and
// read by hand: parquet-go's reflection drops field id 0 and costs more than all else in a small file.
const (
	thriftTrue = iota + 1
	thriftFalse
	thriftByte
	thriftI16
	thriftI32
	thriftI64
	thriftDouble
	thriftBinary
	thriftList
	thriftSet
	thriftMap
	thriftStruct
)

// thriftWriter appends structs. A struct's field ids must rise, by at most 15 at a time.
type thriftWriter struct {
	buf   []byte
	last  [8]byte // the latest field id of each open struct
	depth int
}

func (w *thriftWriter) field(id, kind byte) {
	w.buf = append(w.buf, (id-w.last[w.depth])<<4|kind)
	w.last[w.depth] = id
}

func (w *thriftWriter) varint(v int64) { w.buf = binary.AppendVarint(w.buf, v) }

func (w *thriftWriter) i32(id byte, v int) {
	w.field(id, thriftI32)
	w.varint(int64(v))
}

func (w *thriftWriter) i64(id byte, v int64) {
	w.field(id, thriftI64)
	w.varint(v)
}

func (w *thriftWriter) flag(id byte, v bool) {
	if v {
		w.field(id, thriftTrue)
	} else {
		w.field(id, thriftFalse)
	}
}

func (w *thriftWriter) bytes(id byte, v []byte) {
	w.field(id, thriftBinary)
	w.buf = append(binary.AppendUvarint(w.buf, uint64(len(v))), v...)
}

func (w *thriftWriter) text(id byte, v string) {
	w.field(id, thriftBinary)
	w.textItem(v)
}

func (w *thriftWriter) textItem(v string) {
	w.buf = append(binary.AppendUvarint(w.buf, uint64(len(v))), v...)
}

func (w *thriftWriter) list(id, kind byte, n int) {
	w.field(id, thriftList)
	if n < 15 {
		w.buf = append(w.buf, byte(n)<<4|kind)
	} else {
		w.buf = binary.AppendUvarint(append(w.buf, 0xF0|kind), uint64(n))
	}
}

// begin opens a struct that is a field, and beginItem one that is not.
func (w *thriftWriter) begin(id byte) {
	w.field(id, thriftStruct)
	w.beginItem()
}

func (w *thriftWriter) beginItem() {
	w.depth++
	w.last[w.depth] = 0
}

func (w *thriftWriter) end() {
	w.buf = append(w.buf, 0)
	w.depth--
}

func (w *thriftWriter) empty(id byte) {
	w.begin(id)
	w.end()
}
