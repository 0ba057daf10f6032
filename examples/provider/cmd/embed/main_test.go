package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func TestTheProviderWritesTheTable(t *testing.T) {
	warehouse := t.TempDir()
	t.Setenv("WAREHOUSE", warehouse)
	var out strings.Builder
	if err := run(t.Context(), "ingestd.yaml", &out); err != nil || out.String() != "orders: 2 rows into shop.orders\n" {
		t.Fatalf("got %q, %v", &out, err)
	}
	paths, _ := filepath.Glob(filepath.Join(warehouse, "shop.db/orders/bucket-0/*.parquet"))
	if len(paths) != 1 {
		t.Fatalf("the data files are %v", paths)
	}
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	if by := file.Metadata().CreatedBy; file.NumRows() != 2 || !strings.Contains(by, "parquet-go") {
		t.Fatalf("%d rows were written by %q", file.NumRows(), by)
	}
}
