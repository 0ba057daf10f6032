package record

// Batch is a run of rows, held as one Column for each field. It has at least one field.
type Batch struct {
	Fields  []Field
	Columns []Column
}

// NewBatch returns an empty batch, which refers to fields for as long as it lives.
func NewBatch(fields []Field) *Batch {
	return &Batch{Fields: fields, Columns: newColumns(fields)}
}

// Len returns the number of rows.
func (b *Batch) Len() int { return b.Columns[0].Len() }

// Truncate keeps the first n rows and the memory. Truncate(0) makes the batch ready for reuse.
func (b *Batch) Truncate(n int) {
	for i := range b.Columns {
		b.Columns[i].Truncate(n)
	}
}

// AppendRange adds rows from to to (half-open) of src, which has the same fields.
func (b *Batch) AppendRange(src *Batch, from, to int) {
	for i := range b.Columns {
		b.Columns[i].AppendRange(&src.Columns[i], from, to)
	}
}

// AppendRows adds the given rows of src, which has the same fields.
func (b *Batch) AppendRows(src *Batch, rows []int32) {
	for i := range b.Columns {
		b.Columns[i].AppendRows(&src.Columns[i], rows)
	}
}

// Size returns the bytes that the rows take.
func (b *Batch) Size() int64 {
	var size int64
	for i := range b.Columns {
		size += b.Columns[i].Size()
	}
	return size
}
