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

func TestORCConforms(t *testing.T) {
	formattest.Run(t, formattest.Config{
		Provider: builtin.Provider(), Format: "orc", Compressions: []string{"zstd", "zlib", "snappy", "lz4", "none"},
	})
}

func TestTextFormatsConform(t *testing.T) {
	for _, name := range []string{"csv", "json"} {
		t.Run(name, func(t *testing.T) {
			formattest.Run(t, formattest.Config{
				Provider: builtin.Provider(), Format: name, Compressions: []string{"none", "gzip", "zstd"}, NoTrailer: true,
				TableOptions: map[string]string{
					"ingestd.readers-in-utc": "true", "csv.null-literal": "<null>", "csv.line-delimiter": "\x1e", "csv.include-header": "true",
				},
			})
		})
	}
}
