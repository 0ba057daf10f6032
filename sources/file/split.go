package file

import (
	"bytes"
	"errors"
	"math"
)

// lineSplitter takes each line that is not blank as a record.
type lineSplitter struct{ filled bool }

func (l *lineSplitter) begin(data []byte) (int, bool, error) {
	l.filled = false
	n := skipLineBreaks(data)
	return n, n < len(data), nil
}

func (l *lineSplitter) end(data []byte) (int, bool) {
	n, found := indexOrEnd(data, '\n')
	l.filled = l.filled || len(bytes.TrimLeft(data[:n], " \t\r")) > 0
	return n, found
}

func (l *lineSplitter) blank() bool { return !l.filled }

func (*lineSplitter) finish(bool) error { return nil }

func skipLineBreaks(data []byte) int {
	for i, c := range data {
		if c != '\n' && c != '\r' {
			return i
		}
	}
	return len(data)
}

func indexOrEnd(data []byte, c byte) (int, bool) {
	if i := bytes.IndexByte(data, c); i >= 0 {
		return i, true
	}
	return len(data), false
}

// delimitedSplitter takes Protobuf messages, each behind its length as a varint.
type delimitedSplitter struct {
	left  uint64 // bytes of the message; while shift > 0, the part of its length read so far
	shift uint
}

func (d *delimitedSplitter) begin(data []byte) (int, bool, error) {
	for i, c := range data {
		length := d.left | uint64(c&0x7f)<<d.shift
		if length > math.MaxInt32 || d.shift > 28 {
			return i, false, errors.New("a length is past Protobuf's 2 GiB; each message must follow its length as a varint")
		}
		d.left, d.shift = length, d.shift+7
		if c < 0x80 {
			d.shift = 0
			return i + 1, true, nil
		}
	}
	return len(data), false, nil
}

func (d *delimitedSplitter) end(data []byte) (int, bool) {
	n := min(d.left, uint64(len(data)))
	d.left -= n
	return int(n), d.left == 0
}

func (*delimitedSplitter) blank() bool { return false }

func (d *delimitedSplitter) finish(inRecord bool) error {
	if inRecord || d.shift > 0 {
		return errors.New("the file ends inside a message; it is cut short, or its messages do not follow their lengths as varints")
	}
	return nil
}
