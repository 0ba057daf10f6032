package provider_test

import (
	"testing"

	"example.com/provider"

	"ingestd/format/formattest"
)

func TestProviderConforms(t *testing.T) {
	formattest.Run(t, formattest.Config{
		Provider: provider.Provider{}, Format: "parquet", Compressions: []string{"zstd", "snappy", "gzip", "lz4", "none"},
	})
}
