package stored

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestADecoderReadsTheFrames(t *testing.T) {
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer decoder.Close()
	for _, size := range []int{1, 255, 256, 128 << 10, 128<<10 + 1, 300_000} {
		want := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(want)
		for _, checksum := range []bool{false, true} {
			frame := AppendZstd([]byte("x"), want, checksum)[1:]
			if got, err := decoder.DecodeAll(frame, nil); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%d bytes read back as %d: %v", size, len(got), err)
			}
			frame[len(frame)-1]++
			if _, err := decoder.DecodeAll(frame, nil); (err != nil) != checksum {
				t.Errorf("%d bytes, checksum %t: a changed byte gives %v", size, checksum, err)
			}
		}
	}
}
