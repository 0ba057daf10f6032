package main

import (
	"bufio"
	"context"
	"io"
	"os"
)

type fileSink struct {
	io.Closer
	lines *bufio.Writer
}

func openFile(path string, stdout io.Writer) (sink, error) {
	if path == "-" {
		return fileSink{io.NopCloser(nil), bufio.NewWriter(stdout)}, nil
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return fileSink{file, bufio.NewWriterSize(file, 64<<10)}, nil
}

func (s fileSink) send(_ context.Context, record []byte) error {
	if _, err := s.lines.Write(record); err != nil {
		return err
	}
	return s.lines.WriteByte('\n')
}

func (s fileSink) flush(context.Context) error { return s.lines.Flush() }
