package orc

import (
	"bytes"
	"math"

	meta "github.com/scritchley/orc/proto"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/protoadapt"

	"ingestd/format"
	"ingestd/format/internal/fetch"
)

const (
	// maxMessageBytes is the most that a footer or an index may take once decompressed.
	maxMessageBytes = 16 << 20
	// defaultChunkBytes is the limit on chunks of a file that names none.
	defaultChunkBytes = 256 << 10
	footerEncryption  = 10
)

// span is a range of a file.
type span struct{ offset, length int64 }

// file is an open file, whose stripes are known to lie within it.
type file struct {
	source *fetch.Source
	codec  decompressor
	footer meta.Footer
}

func openFile(in format.Input) (*file, error) {
	source, err := fetch.Open(in, errCorrupt)
	if err != nil {
		return nil, err
	}
	f := &file{source: source}
	script, end, err := f.readPostScript()
	if err != nil {
		return nil, err
	}
	length := script.GetFooterLength()
	if length > end || script.GetMetadataLength() > end-length {
		return nil, corrupt("its footer is larger than it is")
	}
	if err := f.readMessage(span{int64(end - length), int64(length)}, &f.footer, "the footer"); err != nil {
		return nil, err
	}
	if f.newField(footerEncryption) != nil {
		return nil, unsupported("the file is encrypted")
	}
	return f, f.checkFooter(end - length - script.GetMetadataLength())
}

// readPostScript also returns where it starts.
func (f *file) readPostScript() (*meta.PostScript, uint64, error) {
	tail, script := f.source.Tail, new(meta.PostScript)
	start := len(tail) - 1
	if start >= 0 {
		start -= int(tail[start])
	}
	if start < len(magic) || unmarshal(tail[start:len(tail)-1], script, "") != nil || script.GetMagic() != magic {
		return nil, 0, corrupt("it does not end as an ORC file does, and may have been cut short")
	}
	if len(script.Version) > 0 && script.Version[0] != 0 {
		return nil, 0, unsupported("cannot read version %v of the format", script.Version)
	}
	f.codec = decompressor{codec: script.GetCompression(), limit: defaultChunkBytes}
	if _, known := meta.CompressionKind_name[int32(f.codec.codec)]; !known || f.codec.codec == meta.CompressionKind_LZO {
		return nil, 0, unsupported("cannot read the compression %s; only zstd, zlib, snappy and lz4", f.codec.codec)
	}
	if script.CompressionBlockSize != nil {
		f.codec.limit = int(min(script.GetCompressionBlockSize(), maxChunkBytes))
	}
	return script, uint64(f.source.Size) - uint64(len(tail)-start), nil
}

func (f *file) checkFooter(end uint64) error {
	types := f.footer.Types
	if len(types) == 0 || types[0].GetKind() != meta.Type_STRUCT {
		return corrupt("its rows have no columns")
	}
	for id, t := range types {
		kind, n := t.GetKind(), len(t.Subtypes)
		ok := (kind != meta.Type_LIST || n == 1) && (kind != meta.Type_MAP || n == 2) && (kind != meta.Type_STRUCT || n == len(t.FieldNames))
		for _, child := range t.Subtypes {
			ok = ok && uint64(child) > uint64(id) && uint64(child) < uint64(len(types))
		}
		if !ok {
			return corrupt("the type of column %d is malformed", id)
		}
	}
	next, rows := uint64(len(magic)), uint64(0)
	for i, s := range f.footer.Stripes {
		ok := next <= s.GetOffset() && s.GetNumberOfRows() <= math.MaxInt64-rows
		next, rows = 0, rows+s.GetNumberOfRows()
		for _, n := range [...]uint64{s.GetOffset(), s.GetIndexLength(), s.GetDataLength(), s.GetFooterLength()} {
			ok, next = ok && n <= end-next, next+n
		}
		if !ok {
			return corrupt("stripe %d lies outside it, or over another", i)
		}
	}
	if rows != f.footer.GetNumberOfRows() {
		return corrupt("it claims %d rows, but its stripes have %d", f.footer.GetNumberOfRows(), rows)
	}
	return nil
}

// newField returns, with its tag, a field of the footer that the library does not know.
func (f *file) newField(want protowire.Number) []byte {
	for rest := f.footer.XXX_unrecognized; len(rest) > 0; {
		field, _, n := protowire.ConsumeField(rest)
		if n < 0 {
			break
		}
		if field == want {
			return rest[:n]
		}
		rest = rest[n:]
	}
	return nil
}

// stride returns the rows in a row group, or 0 if there is no index to trust: the library's own
// writer stores wrong positions.
func (f *file) stride() int64 {
	if f.footer.GetWriter() == goWriter && !bytes.HasSuffix(f.newField(footerSoftware), []byte(software)) {
		return 0
	}
	return int64(f.footer.GetRowIndexStride())
}

func (f *file) readMessage(r span, m protoadapt.MessageV1, what string) error {
	var in input
	in.reset(f, what, plain, r)
	return in.readMessage(m)
}

func (in *input) readMessage(m protoadapt.MessageV1) error {
	if err := in.window.Fill(int(min(in.window.Left(), maxMessageBytes))); err != nil {
		return err
	}
	var data []byte
	for in.window.Left() > 0 {
		chunk, err := in.nextChunk()
		if err != nil {
			return err
		}
		if data = append(data, chunk...); len(data) > maxMessageBytes {
			return corrupt("%s is larger than %d MiB", in.name, maxMessageBytes>>20)
		}
	}
	return unmarshal(data, m, in.name)
}

type streamID struct {
	column uint32
	kind   meta.Stream_Kind
}

// stripe is a stripe whose streams are known to lie within it. One that it lacks is empty.
type stripe struct {
	footer  meta.StripeFooter
	streams map[streamID]span
}

func (f *file) readStripe(info *meta.StripeInformation) (*stripe, error) {
	s := &stripe{streams: map[streamID]span{}}
	next := info.GetOffset()
	end := next + info.GetIndexLength() + info.GetDataLength()
	if err := f.readMessage(span{int64(end), int64(info.GetFooterLength())}, &s.footer, "a stripe's footer"); err != nil {
		return nil, err
	}
	ok := len(s.footer.Columns) == len(f.footer.Types)
	for _, stream := range s.footer.Streams {
		id, length := streamID{stream.GetColumn(), stream.GetKind()}, stream.GetLength()
		_, repeated := s.streams[id]
		ok = ok && length <= end-next && !repeated && int(id.column) < len(f.footer.Types)
		s.streams[id], next = span{int64(next), int64(length)}, next+length
	}
	if !ok || next != end {
		return nil, corrupt("the footer of the stripe at byte %d does not describe it", info.GetOffset())
	}
	return s, nil
}
