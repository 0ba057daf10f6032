package file

import (
	"encoding/binary"
	"math"

	"github.com/hamba/avro/v2"
)

// maxAvroDepth stops a recursive schema from exhausting the stack.
const maxAvroDepth = 2000

type shapeKind uint8

const (
	shapeFixed shapeKind = iota // size bytes
	shapeNumber
	shapeBytes
	shapeRecord
	shapeUnion
	shapeBlocks // an array or a map, of parts[0]
)

// avroShape is as much of a schema as it takes to find the end of a datum.
type avroShape struct {
	kind  shapeKind
	size  int
	parts []*avroShape
}

func parseAvroShape(text string) (*avroShape, error) {
	schema, err := avro.ParseWithCache(text, "", &avro.SchemaCache{})
	if err != nil {
		return nil, err
	}
	return shapeOf(schema, map[string]*avroShape{}), nil
}

func shapeOf(schema avro.Schema, named map[string]*avroShape) *avroShape {
	switch s := schema.(type) {
	case *avro.RefSchema:
		return shapeOf(s.Schema(), named)
	case *avro.RecordSchema:
		return recordShape(s, named)
	case *avro.UnionSchema:
		union := &avroShape{kind: shapeUnion}
		for _, branch := range s.Types() {
			union.parts = append(union.parts, shapeOf(branch, named))
		}
		return union
	case *avro.ArraySchema:
		return &avroShape{kind: shapeBlocks, parts: []*avroShape{shapeOf(s.Items(), named)}}
	case *avro.MapSchema:
		pair := &avroShape{kind: shapeRecord, parts: []*avroShape{{kind: shapeBytes}, shapeOf(s.Values(), named)}}
		return &avroShape{kind: shapeBlocks, parts: []*avroShape{pair}}
	case *avro.FixedSchema:
		return &avroShape{size: min(max(s.Size(), 0), math.MaxInt32)}
	}
	switch schema.Type() {
	case avro.Null:
		return &avroShape{}
	case avro.Boolean:
		return &avroShape{size: 1}
	case avro.Float:
		return &avroShape{size: 4}
	case avro.Double:
		return &avroShape{size: 8}
	case avro.String, avro.Bytes:
		return &avroShape{kind: shapeBytes}
	default:
		return &avroShape{kind: shapeNumber}
	}
}

// recordShape leaves out fields that take no bytes, so that all work is paid for with input.
func recordShape(s *avro.RecordSchema, named map[string]*avroShape) *avroShape {
	if shape := named[s.FullName()]; shape != nil {
		return shape
	}
	shape := &avroShape{kind: shapeRecord}
	named[s.FullName()] = shape
	for _, f := range s.Fields() {
		if part := shapeOf(f.Type(), named); !part.empty() {
			shape.parts = append(shape.parts, part)
		}
	}
	if len(shape.parts) == 0 {
		shape.kind = shapeFixed
	}
	return shape
}

func (s *avroShape) empty() bool { return s.kind == shapeFixed && s.size == 0 }

// skip returns the end of the datum at data[at], or -1 if there is none.
func (s *avroShape) skip(data []byte, at, depth int) int {
	if depth > maxAvroDepth {
		return -1
	}
	switch s.kind {
	case shapeFixed:
		return advance(data, at, int64(s.size))
	case shapeRecord:
		for i := 0; i < len(s.parts) && at >= 0; i++ {
			at = s.parts[i].skip(data, at, depth+1)
		}
		return at
	case shapeBlocks:
		return s.parts[0].skipBlocks(data, at, depth+1)
	default:
	}
	n, at := longAt(data, at)
	switch {
	case at < 0 || s.kind == shapeNumber:
		return at
	case s.kind == shapeBytes:
		return advance(data, at, n)
	case n < 0 || n >= int64(len(s.parts)):
		return -1
	}
	return s.parts[n].skip(data, at, depth+1)
}

func (s *avroShape) skipBlocks(data []byte, at, depth int) int {
	for at >= 0 {
		var count int64
		if count, at = longAt(data, at); count == 0 {
			break
		}
		if count < 0 { // the block's size follows
			var size int64
			size, at = longAt(data, at)
			at = advance(data, at, size)
		}
		for ; count > 0 && at >= 0 && !s.empty(); count-- {
			at = s.skip(data, at, depth)
		}
	}
	return at
}

func longAt(data []byte, at int) (value int64, end int) {
	value, n := binary.Varint(data[at:])
	if n <= 0 {
		return 0, -1
	}
	return value, at + n
}

func advance(data []byte, at int, n int64) int {
	if at < 0 || n < 0 || n > int64(len(data)-at) {
		return -1
	}
	return at + int(n)
}
