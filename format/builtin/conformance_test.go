package builtin_test

import (
	"testing"

	"ingestd/format/builtin"
	"ingestd/format/formattest"
)

func TestParquetConforms(t *testing.T) {
	formattest.Run(t, formattest.Config{
		Provider: builtin.Provider(), Format: "parquet", Compressions: []string{"zstd", "snappy", "gzip", "lz4", "none"},
	})
}
