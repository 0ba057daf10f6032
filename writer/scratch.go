package writer

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"ingestd/writer/internal/rowpack"
)

// scratch is a nameless local file for rows that wait for more of their partition. Nothing in it
// is needed after a crash: its rows are not covered, so they are read again.
type scratch struct {
	file *os.File
	out  *bufio.Writer
	size int64
}

// extent is a run of whole packed rows in a scratch file.
type extent struct {
	offset int64
	length uint32
	crc    uint32
}

func newScratch(dir string) (*scratch, error) {
	file, err := os.CreateTemp(dir, "ingestd-*.spill")
	if err == nil {
		if err = os.Remove(file.Name()); err != nil {
			_ = file.Close()
		}
	}
	if err != nil {
		return nil, scratchError(err)
	}
	return &scratch{file: file, out: bufio.NewWriterSize(file, 256<<10)}, nil
}

func scratchError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("spill rows to the scratch folder (set scratch-dir to use another): %w", err)
}

// add appends the rows. They can be read after flush, which reports any failure.
func (s *scratch) add(rows *rowBuffer, extents []extent) []extent {
	const maxExtent = 1 << 20
	first := len(extents)
	for _, held := range rows.seal() {
		chunk := *held
		if len(extents) == first || extents[len(extents)-1].length >= maxExtent {
			extents = append(extents, extent{offset: s.size})
		}
		e := &extents[len(extents)-1]
		e.length += uint32(len(chunk))
		e.crc = crc32.Update(e.crc, crc32.IEEETable, chunk)
		s.size += int64(len(chunk))
		_, _ = s.out.Write(chunk)
	}
	return extents
}

func (s *scratch) flush() error { return scratchError(s.out.Flush()) }

func (s *scratch) read(buf []byte, e extent) ([]byte, error) {
	buf = slices.Grow(buf[:0], int(e.length)+rowpack.Slack)[:e.length]
	_, err := s.file.ReadAt(buf, e.offset)
	if err == nil && crc32.ChecksumIEEE(buf) != e.crc {
		err = fmt.Errorf("the %d bytes at %d did not read back as written", e.length, e.offset)
	}
	return buf, scratchError(err)
}
