// Package format is the boundary between tables and file formats. Its contract uses only the
// standard library and package record, so a provider links nothing else of ingestd.
package format

import (
	"io"

	"ingestd/record"
)

// WriterFactory starts a file, whose bytes go to out. It is safe for concurrent use.
type WriterFactory func(out io.Writer, opts WriterOptions) (Writer, error)

// WriterOptions describes a file to write.
type WriterOptions struct {
	Fields       []record.Field
	Compression  string            // in lower case, as file.compression names it
	TablePath    string            // the table's root
	TableOptions map[string]string // read only; runtime options included
	// ExpectedRows, unless 0, is about how many rows the file will have. It only guides encodings.
	ExpectedRows int64
}

// Writer encodes one file. One goroutine at a time uses it. After an error the file is unusable.
// A Writer may be dropped without Close.
type Writer interface {
	// Write adds the batch's rows, and keeps no reference to it.
	Write(batch *record.Batch) error
	// Buffered returns the bytes of memory held between calls.
	Buffered() int64
	// Pending estimates the bytes that the rows not yet sent to out will take in the file.
	Pending() int64
	// Flush sends what it can to out and frees that memory, by ending a row group or a stripe.
	Flush() error
	// Close finishes the file. It does not close out.
	Close() error
}

// StatsWriter is a Writer that knows its file's statistics. Without them readers skip no file.
type StatsWriter interface {
	// Stats, after Close, has one entry for each field. A nested field has no bounds, nor has a
	// float field with a NaN.
	Stats() []record.Stats
}

// RowChecker is a Writer whose format cannot store every value of a column's type. Rows are checked
// before they are written, so that such a value makes one bad record and does not fail a file.
type RowChecker interface {
	// CheckRows reports each row that Write would refuse, and its column if one is to blame. It
	// writes nothing.
	CheckRows(batch *record.Batch, bad func(row int, column string, err error))
}

// Input is a file to read.
type Input interface {
	io.ReaderAt
	Size() int64
}

// ReaderFactory opens a file. It is safe for concurrent use. Callers add the file's name to errors.
type ReaderFactory func(in Input, opts ReaderOptions) (Reader, error)

// ReaderOptions says what to read of a file.
type ReaderOptions struct {
	// Fields, one or more, have the names and types that the file was written with. A column or a
	// Row's member that the file lacks reads as null.
	Fields []record.Field
	// FileFields are all the file's columns in order, for formats that do not name their own, such
	// as CSV. Nil stands for Fields.
	FileFields   []record.Field
	Compression  string // for formats that do not name their own, such as CSV
	TablePath    string
	TableOptions map[string]string
}

// Reader decodes one file, in order. One goroutine at a time uses it.
type Reader interface {
	// Read replaces the rows of batch, which has the requested fields, with the next one or more.
	// After the last row it returns io.EOF. A damaged file is an error, never a short result.
	Read(batch *record.Batch) error
	Close() error
}

// Skipper is a Reader that can pass over rows more cheaply than it reads them.
type Skipper interface {
	// Skip passes over the next n rows, or all that are left.
	Skip(n int64) error
}

// Counter is a Reader that knows how many rows its file has without reading them.
type Counter interface {
	Rows() int64
}

// Validator says why a table with these fields and options cannot be stored, or returns nil.
type Validator func(opts WriterOptions) error
