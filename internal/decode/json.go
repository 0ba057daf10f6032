package decode

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"ingestd/internal/base/value"
	"ingestd/record"
	"ingestd/sources"
)

type jsonFormat struct{}

func (jsonFormat) newReader(m *mapping) reader {
	return &jsonReader{scanner: scanner{maxDepth: m.maxDepth}, mapping: m}
}

// jsonReader walks a message once, straight into the columns. If that fails, or meets a field
// twice, it starts again with care: it then picks each object's fields before it reads them, so
// that a value which a later one replaces can do no harm.
type jsonReader struct {
	scanner
	mapping *mapping
	visits  uint64 // numbers the objects read
	careful bool
	peeking bool  // another column takes the whole of this value, so none of its fields is unknown
	order   []int // for sorting a MAP's keys
}

var errRepeated = errors.New("a field is repeated")

// jsonStart returns where a message's object starts: after any registry header, byte-order mark
// and white space.
func (r *jsonReader) jsonStart(b []byte) int {
	const registryHeader, mark = 5, "\xEF\xBB\xBF"
	i := 0
	if len(b) > registryHeader && b[0] == 0 {
		i = registryHeader
	}
	if bytes.HasPrefix(b[i:], []byte(mark)) {
		i += len(mark)
	}
	switch c, i := token(b, i); {
	case c == '{':
		return i
	case i == len(b):
		return r.fail(errors.New("the record is empty"))
	case b[0] == 0:
		return r.fail(errors.New("the record has a schema registry's header but no JSON object; is its format avro or protobuf?"))
	default:
		return r.fail(fmt.Errorf("the record is not a JSON object: it starts with %s", value.Quote(b[i:min(i+12, len(b))])))
	}
}

// whole checks that only white space follows the value that ends at b[end].
func (r *jsonReader) whole(b []byte, end int) bool {
	if end != failed {
		if _, end = token(b, end); end < len(b) {
			end = r.unexpected(b, end, "the end of the record")
		}
	}
	return end != failed
}

func (r *jsonReader) read(_ context.Context, in *sources.Batch, index, row int) error {
	b, root := in.Messages[index].Value, &r.mapping.root
	start := 0
	if len(b) == 0 || b[0] != '{' {
		if start = r.jsonStart(b); start == failed {
			return r.err
		}
	}
	r.careful, r.peeking = false, false
	if len(root.targets) == 0 {
		if end := r.object(root.fields, b, start, row, 0); end == len(b) || r.whole(b, end) {
			return nil
		}
	} else if r.whole(b, r.member(root, b, start, row, 0)) {
		return nil
	}
	r.mapping.restart(row)
	r.careful, r.peeking = true, false
	if r.whole(b, r.member(root, b, start, row, 0)) {
		return nil
	}
	return r.err
}

// object reads the object at b[i] into the targets of o's members. It is eachField, unrolled.
func (r *jsonReader) object(o *object, b []byte, i, row, depth int) int {
	if depth >= r.maxDepth {
		return r.tooDeep()
	}
	if r.careful {
		return r.carefulObject(o, b, i, row, depth)
	}
	c, i := token(b, i+1)
	if c == '}' {
		return i + 1
	}
	r.visits++
	visit, previous := r.visits, &o.keys.start
	for {
		k := previous.next
		if k != nil && k.at(b, i) && (len(k.spelling) <= 16 || len(b)-i > len(k.spelling) && string(b[i:i+len(k.spelling)]) == k.spelling) {
			i += len(k.spelling)
		} else if c != '"' {
			return r.unexpected(b, i, "a field's name")
		} else if k, i = r.key(o, previous, b, i); i == failed {
			return failed
		}
		if c, i = token(b, i); c != ':' {
			return r.unexpected(b, i, "a colon")
		}
		if m := k.member; m != nil && m.visit == visit {
			return r.fail(errRepeated)
		} else if m != nil && m.only != nil && !k.grows {
			m.visit = visit
			i = r.store(m.only, b, i+1, row, depth+1)
		} else {
			if m != nil {
				m.visit = visit
			}
			i = r.field(&k.match, b, i+1, row, depth+1)
		}
		if i == failed {
			return failed
		}
		if c, i = token(b, i); c != ',' {
			return r.closing(b, i, c, '}')
		}
		c, i = token(b, i+1)
		previous = k
	}
}

// field reads the value at b[i], whoever wants it.
func (r *jsonReader) field(found *match, b []byte, i, row, depth int) (end int) {
	if found.member == nil {
		end = r.skip(b, i, depth)
	} else {
		end = r.member(found.member, b, i, row, depth)
	}
	if end != failed && (!r.peeking || found.grows) {
		r.mapping.pass(found, found.grows && r.hasValue(b[i:end]))
	}
	return end
}

// member reads the value at b[i] once for each column that takes it, and once for paths into it.
func (r *jsonReader) member(m *member, b []byte, i, row, depth int) (end int) {
	c, i := token(b, i)
	for _, t := range m.targets {
		if end = r.store(t, b, i, row, depth); end == failed {
			return failed
		}
	}
	if m.fields == nil && m.items == nil {
		return end
	}
	peeking := r.peeking
	r.peeking = peeking || m.stored
	switch {
	case c == '{' && m.fields != nil:
		end = r.object(m.fields, b, i, row, depth)
	case c == '[' && m.items != nil:
		index := -1
		end = r.eachItem(b, i, depth, func(at int) int {
			if index++; m.items[index] != nil {
				return r.member(m.items[index], b, at, row, depth+1)
			}
			return r.skip(b, at, depth+1)
		})
	default:
		if end = r.skip(b, i, depth); end != failed && r.hasValue(b[i:end]) {
			end = r.fail(&fieldError{column: m.column, err: fmt.Errorf(
				"its path cannot go on into %s, which is %s", m.path, value.Quote(b[i:end]))})
		}
	}
	r.peeking = peeking
	return end
}

// store appends the value at b[i] to t, as the given row.
func (r *jsonReader) store(t *target, b []byte, i, row, depth int) (end int) {
	c, i := token(b, i)
	var err error
	switch {
	case c == '"' && t.anyText:
		col := t.seek(row)
		end, wide := run(b, i+1)
		if end < len(b) && b[end] == '"' && !wide {
			col.AppendBytes(b[i+1 : end])
			return end + 1
		}
		if col.Data, end = r.appendText(col.Data, b, i+1, end, wide); end == failed {
			return r.fail(t.fail(r.err))
		}
		col.EndBytes()
		return end
	case c == '"':
		var text []byte
		if text, end = r.text(b, i); end == failed {
			return r.fail(t.fail(r.err))
		}
		if t.kind < record.Array {
			err = t.conv.Text(t.seek(row), text)
		} else if len(bytes.TrimSpace(text)) > 0 {
			err = mismatch(t, b[i:end])
		}
	case c == 'n':
		return r.literal(b, i, "null")
	case c == '{' || c == '[' || t.kind >= record.Array:
		return r.storeNested(t, b, i, row, depth)
	case c == 't' || c == 'f':
		if end = r.skip(b, i, depth); end == failed {
			return failed
		}
		err = t.conv.Bool(t.seek(row), c == 't')
	default:
		var n value.Number
		if end = n.ScanJSON(b, i); end < 0 {
			return r.unexpected(b, i, "a value")
		}
		err = t.conv.Number(t.seek(row), &n, b[i:end])
	}
	if err != nil {
		return r.fail(t.fail(err))
	}
	return end
}

// storeNested is store where the value or the column is nested.
func (r *jsonReader) storeNested(t *target, b []byte, i, row, depth int) (end int) {
	col := t.seek(row)
	switch c, _ := token(b, i); {
	case c == '{' && t.kind == record.Row:
		end = r.object(t.fields, b, i, row, depth)
	case c == '{' && t.kind == record.Map:
		end = r.entries(t, b, i, depth)
	case c == '[' && t.kind == record.Array:
		next := int(col.Offsets[row])
		end = r.eachItem(b, i, depth, func(at int) int {
			next++
			return r.store(t.elem, b, at, next-1, depth+1)
		})
		t.elem.seek(next)
	default:
		if end = r.skip(b, i, depth); end == failed {
			return failed
		}
		if !value.IsText(col.Type) {
			return r.fail(t.fail(mismatch(t, b[i:end])))
		}
		if err := t.conv.Bytes(col, b[i:end]); err != nil {
			return r.fail(t.fail(err))
		}
		return end
	}
	col.EndNested()
	return end
}

func mismatch(t *target, raw []byte) error {
	what := "the value"
	switch raw[0] {
	case '{':
		what = "the object"
	case '[':
		what = "the array"
	case '"':
		what, raw = "the text", raw[1:len(raw)-1]
	}
	return fmt.Errorf("%s %s cannot be stored as %s", what, value.Quote(raw), t.col.Type)
}
