package decode

import (
	"errors"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"ingestd/internal/base/idl"
)

// errScattered means that a later field changes what an earlier one said, which Protobuf allows
// and serializers do not do.
const errScattered = malformed("a field is repeated")

// protoFields is what an opRecord needs to read Protobuf.
type protoFields struct {
	byNumber []int32 // one more than the index of each field with a small number
	// slots gives each field its place in visits. Those of a oneof share one.
	slots    []int32
	visits   []uint64
	implicit []int // the fields that have work to do when absent
}

const smallNumbers = 2048

func newProtoFields(o *op) *protoFields {
	fields := o.typ.Fields
	p := &protoFields{slots: make([]int32, len(fields)), visits: make([]uint64, len(fields))}
	oneofs := map[int]int32{}
	for i, f := range fields {
		if n := int(f.Number); n < smallNumbers {
			p.byNumber = append(p.byNumber, make([]int32, max(n+1-len(p.byNumber), 0))...)
			p.byNumber[n] = int32(i + 1)
		}
		if _, ok := oneofs[f.Oneof]; !ok || f.Oneof == 0 {
			oneofs[f.Oneof] = int32(i)
		}
		if p.slots[i] = oneofs[f.Oneof]; f.Implicit && (o.ops[i].code != opSkip || o.ops[i].grows) {
			p.implicit = append(p.implicit, i)
		}
	}
	return p
}

// readProto reads a message in one pass. If its fields are scattered, the Protobuf library merges them first.
func (r *typedReader) readProto(p *program, b []byte, row int) error {
	unknown, room := r.mapping.unknown, r.room
	err := r.proto(p.op, 0, b, row)
	if err == nil {
		return nil
	}
	// A value that failed may be one that a later field replaces.
	if r.text, r.room = r.text[:0], room; !errors.Is(err, errScattered) {
		if errors.As(err, new(malformed)) || !errors.Is(r.spellProto(p.root, 0, b, 0), errScattered) {
			return err
		}
	}
	merged := dynamicpb.NewMessage(p.descriptor)
	// Each entry of a map is a level of its own there.
	if err = (proto.UnmarshalOptions{AllowPartial: true, RecursionLimit: 2 * r.mapping.maxDepth}).Unmarshal(b, merged); err == nil {
		b, err = proto.MarshalOptions{AllowPartial: true, Deterministic: true}.Marshal(merged)
	}
	if err != nil {
		return malformed(err.Error())
	}
	r.into.cut(row)
	r.mapping.unknown, r.room = unknown, room
	return r.proto(p.op, 0, b, row)
}

// proto stores a value, given by its bits or its body. The body of a repeated field is its whole run.
func (r *typedReader) proto(o *op, bits uint64, body []byte, row int) error {
	switch o.code {
	case opSkip:
		return nil
	case opRecord:
		return r.protoMessage(o, body, row)
	case opArray, opMap:
		return r.protoItems(o, body, row)
	case opEach:
		for i := range o.ops {
			if err := r.proto(&o.ops[i], bits, body, row); err != nil {
				return err
			}
		}
		return nil
	case opJSON:
		return r.protoAsJSON(o, bits, body, row)
	case opFail:
		return o.err
	default:
		return r.storeScalar(o, bits, body, row)
	}
}

func (r *typedReader) protoMessage(o *op, b []byte, row int) error {
	if o.proto == nil {
		o.proto = newProtoFields(o)
	}
	if o.target != nil {
		o.target.seek(row)
	}
	r.visits++
	p, visit := o.proto, r.visits
	var f wireField
	for i := 0; i < len(b); {
		start := i
		if i = f.read(b, i); i == failed {
			return errCutShort
		}
		index := -1
		if f.number < uint64(len(p.byNumber)) {
			index = int(p.byNumber[f.number]) - 1
		} else if at, ok := o.typ.Index[f.number]; ok {
			index = at
		}
		if index < 0 {
			r.passNumber(o, f.number)
			continue
		}
		field := &o.ops[index]
		if field.kind >= idl.Array {
			i = f.extend(b, start, i)
		} else if !f.fits(field.kind) {
			return f.misfit()
		}
		slot := &p.visits[p.slots[index]]
		if *slot == visit {
			return errScattered
		}
		*slot = visit
		if err := r.protoField(field, f.bits, f.body, row); err != nil {
			return err
		}
	}
	for _, index := range p.implicit {
		if p.visits[index] != visit {
			if err := r.protoField(&o.ops[index], 0, nil, row); err != nil {
				return err
			}
		}
	}
	if r.mapping.unknown += o.unknown; o.target != nil {
		o.target.col.EndNested()
	}
	if !r.spend(len(p.implicit)) {
		return errTooLarge
	}
	return nil
}

func (r *typedReader) protoField(o *op, bits uint64, body []byte, row int) error {
	if o.grows {
		r.mapping.grows = true
	}
	if o.code > opSkip && o.code < opRecord {
		return r.storeScalar(o, bits, body, row)
	}
	return r.proto(o, bits, body, row)
}

// passNumber notes a field that the schema lacks, as when a producer has a newer .proto file.
func (r *typedReader) passNumber(o *op, number uint64) {
	if !o.peeking {
		r.mapping.unknown++
		r.text = strconv.AppendUint(append(r.text[:0], '#'), number, 10)
		r.mapping.log.report(o.typ.Name, r.text)
	}
}

func (r *typedReader) protoItems(o *op, run []byte, row int) error {
	t := o.target
	item := int(t.seek(row).Offsets[row])
	items := wireItems{kind: o.typ.Elem.Kind, run: run}
	if o.code == opMap {
		items.kind = idl.Record
	}
	for ; items.next(); item++ {
		var err error
		if o.code == opMap {
			err = r.protoEntry(o, items.body, item)
		} else {
			err = r.protoField(&o.ops[0], items.bits, items.body, item)
		}
		if err != nil {
			return err
		}
	}
	if items.err == nil && o.code == opMap && r.repeatsKeys(t, row) {
		return r.protoAsJSON(o, 0, run, row)
	}
	t.elem.seek(item)
	t.col.EndNested()
	return items.err
}

func (r *typedReader) protoEntry(o *op, b []byte, row int) error {
	var pair [2]wireField
	err := readSmall(b, pair[:], o.ops[0].kind, o.ops[1].kind)
	for i := 0; i < len(pair) && err == nil; i++ {
		err = r.protoField(&o.ops[i], pair[i].bits, pair[i].body, row)
	}
	return err
}

func (r *typedReader) protoAsJSON(o *op, bits uint64, body []byte, row int) error {
	r.text = r.text[:0]
	if err := r.spellProto(o.typ, bits, body, o.depth); err != nil {
		return err
	}
	return r.storeText(o, row)
}
