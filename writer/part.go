package writer

import (
	"ingestd/internal/base/rowcodec"
	"ingestd/record"
)

// part is one bucket of one partition. Its rows, oldest first, are in finished files, in the open
// file, in the scratch file and in memory.
type part struct {
	key     string // the partition as a BinaryRow
	bucket  int
	file    *file
	spilled []extent
	rows    rowBuffer
	held    int64 // as last accounted

	// The current batch's rows of this part are router.rows[first:first+count].
	first, count int32
	direct       bool
}

// part returns the part for a routing key: a partition's BinaryRow, then four bytes of bucket.
func (w *Writer) part(key []byte, bucket int) *part {
	p := w.parts[string(key)]
	if p == nil {
		name := string(key)
		p = &part{key: name[:len(name)-4], bucket: bucket}
		w.parts[name] = p
		w.order = append(w.order, p)
		w.partitions.Add(1)
	}
	return p
}

// recount returns how much the part's memory has grown since the last call.
func (p *part) recount() int64 {
	before := p.held
	if p.held = p.rows.size; p.file != nil {
		p.held += p.file.held()
	}
	return p.held - before
}

// buffer keeps rows in memory, and returns how much more that takes.
func (w *Writer) buffer(p *part, batch *record.Batch, rows []int32) int64 {
	before := p.rows.size
	for _, row := range rows {
		w.encoded = rowcodec.Append(w.encoded[:0], batch, int(row))
		p.rows.add(w.encoded)
	}
	p.held += p.rows.size - before
	return p.rows.size - before
}

// drain moves the part's waiting rows into its file.
func (w *Writer) drain(p *part) error {
	if len(p.spilled) == 0 && p.rows.size == 0 {
		return nil
	}
	batch := w.opts.Target.borrowBatch()
	defer w.opts.Target.batches.Put(batch)
	encode := func() error {
		defer batch.Truncate(0)
		return w.encode(p, batch)
	}
	var buf []byte
	for _, e := range p.spilled {
		var err error
		if buf, err = w.scratch.read(buf, e); err != nil {
			return err
		}
		if err := decodeRows(batch, buf, encode); err != nil {
			return err
		}
	}
	for _, chunk := range p.rows.seal() {
		if err := decodeRows(batch, *chunk, encode); err != nil {
			return err
		}
	}
	p.spilled = nil
	p.rows.free()
	return encode()
}

// encodeRows writes some rows of a batch, ascending, straight to the part's file.
func (w *Writer) encodeRows(p *part, batch *record.Batch, rows []int32) error {
	if len(rows) == batch.Len() {
		return w.encode(p, batch)
	}
	chosen := w.opts.Target.borrowBatch()
	defer w.opts.Target.batches.Put(chosen)
	chosen.AppendRows(batch, rows)
	return w.encode(p, chosen)
}

// encode writes a batch to the part's file, and starts another wherever one is full.
func (w *Writer) encode(p *part, batch *record.Batch) error {
	target := w.opts.Target
	for from := 0; from < batch.Len(); {
		if p.file == nil {
			var err error
			if p.file, err = target.newFile(w.ctx, []byte(p.key), p.bucket); err != nil {
				return err
			}
			w.open.Add(1)
		}
		n := p.file.room(batch, batch.Len()-from)
		if err := target.writeRange(p.file, batch, from, from+n); err != nil {
			return err
		}
		if from += n; p.file.full() {
			if err := w.roll(p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer) roll(p *part) error {
	described, err := p.file.close()
	if err != nil {
		return err
	}
	p.file = nil
	w.open.Add(-1)
	w.fileCount.Add(1)
	w.filesMu.Lock()
	defer w.filesMu.Unlock()
	w.files = append(w.files, described)
	return nil
}

// finish puts all of the part's rows in finished files.
func (w *Writer) finish(p *part) error {
	if err := w.drain(p); err != nil || p.file == nil {
		return err
	}
	return w.roll(p)
}
