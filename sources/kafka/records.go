package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ingestd/internal/base/retry"
	"ingestd/sources"
)

var errMalformed = retry.Permanent(errors.New("its records are malformed"))

// recordBatch is what remains to be read of one of Kafka's record batches.
type recordBatch struct {
	base, end int64
	epoch     int32
	time      int64 // milliseconds
	sameTime  bool  // the broker stamped the whole batch
	count     int
	records   []byte
	buffer    *buffer // holds records if they were compressed
}

// read adds to b the records from b.Range.To up to limit, until b is full. It returns the offset of
// the first record that it left, or else the end.
func (r *recordBatch) read(b *batch, limit int64, maxSize int) (reached int64, err error) {
	floor := b.Range.To
	for ; r.count > 0; r.count-- {
		all := fields{rest: r.records}
		f := fields{rest: all.bytes()}
		size := len(r.records) - len(all.rest)
		f.skipAttributes()
		ms, offset := r.time, r.base
		if delta := f.varint(); !r.sameTime {
			ms += delta
		}
		offset += f.varint()
		if all.bad || f.bad || offset >= r.end || offset < floor && floor > b.Range.To {
			return 0, errMalformed
		}
		if offset >= limit || b.full() {
			return offset, nil
		}
		if r.records = all.rest; offset < floor {
			continue
		}
		floor = offset + 1
		b.Messages = append(b.Messages, sources.Message{})
		m := &b.Messages[len(b.Messages)-1]
		m.Offset, m.Time, m.Key, m.Value = offset, micros(ms), f.bytes(), f.bytes()
		if n := f.varint(); n > 0 {
			m.Headers = f.headers(b, n)
		}
		if f.bad {
			return 0, errMalformed
		}
		if len(m.Value) > maxSize {
			m.Value, m.Err = nil, fmt.Errorf("the record has %d bytes, over the limit of %d", len(m.Value), maxSize)
		}
		b.Bytes += int64(size)
	}
	if r.count < 0 || len(r.records) > 0 {
		return 0, errMalformed
	}
	return r.end, nil
}

func micros(ms int64) int64 {
	if ms < 0 || ms > 1<<63/1000 {
		return sources.NoTime
	}
	return ms * 1000
}

// isAbortMarker reads the type in the key of a control batch's first record.
func isAbortMarker(records []byte) bool {
	f := fields{rest: records}
	f.varint()
	f.skipAttributes()
	f.varint()
	f.varint()
	key := f.bytes()
	return len(key) >= 4 && binary.BigEndian.Uint16(key[2:]) == 0
}

// fields reads a record. After a fault it sets bad and returns zeros.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) skipAttributes() {
	if len(f.rest) == 0 {
		f.bad = true
		return
	}
	f.rest = f.rest[1:]
}

func (f *fields) varint() int64 {
	if len(f.rest) >= 2 && f.rest[0]&f.rest[1] < 0x80 { // one byte or two, as nearly all are
		more := uint64(f.rest[0] >> 7)
		zigzag := uint64(f.rest[0]&0x7f) | uint64(f.rest[1])<<7&-more
		f.rest = f.rest[1+more:]
		return int64(zigzag>>1) ^ -int64(zigzag&1)
	}
	v, n := binary.Varint(f.rest)
	if n <= 0 {
		f.rest, f.bad = nil, true
		return 0
	}
	f.rest = f.rest[n:]
	return v
}

// bytes returns nil for null, and never for empty.
func (f *fields) bytes() []byte {
	n := f.varint()
	if n < 0 {
		return nil
	}
	if n > int64(len(f.rest)) {
		f.rest, f.bad = nil, true
		return nil
	}
	value := f.rest[:n:n]
	f.rest = f.rest[n:]
	return value
}

func (f *fields) headers(b *batch, n int64) []sources.Header {
	first := len(b.headers)
	for ; n > 0 && !f.bad; n-- {
		key := f.bytes()
		// The name shares the record's bytes, which do not change until the batch is released.
		b.headers = append(b.headers, sources.Header{Key: unsafe.String(unsafe.SliceData(key), len(key)), Value: f.bytes()})
	}
	return b.headers[first:len(b.headers):len(b.headers)]
}

// openLegacy has franz-go read a message from before Kafka 0.11, and spells it as today's records.
func (d *decoder) openLegacy(open *recordBatch, raw []byte) error {
	part, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: raw}, &d.inflater, nil)
	if part.Err != nil {
		return part.Err
	}
	if len(part.Records) == 0 {
		return errMalformed
	}
	open.base, open.count = part.Records[0].Offset, len(part.Records)
	for _, r := range part.Records {
		record := kmsg.Record{TimestampDelta64: max(r.Timestamp.UnixMilli(), -1), OffsetDelta: int32(r.Offset - open.base), Key: r.Key, Value: r.Value}
		record.Length = int32(len(record.AppendTo(nil)) - 1) // less the one byte of a zero length
		open.records = record.AppendTo(open.records)
	}
	return nil
}
