package format

import "strings"

// Extension returns how the name of a data file ends, as Paimon names it: ".parquet", ".csv.gz",
// or, if the table's options set file.suffix.include.compression, ".zst.parquet".
func Extension(format, compression string, options map[string]string) string {
	format, codec := normalize(format), normalize(compression)
	switch codec {
	case "", "none", "uncompressed":
		return "." + format
	case "gzip":
		codec = "gz"
	case "bzip2":
		codec = "bz2"
	case "zstd":
		codec = "zst"
	}
	switch {
	case format == "csv" || format == "json":
		return "." + format + "." + codec
	case strings.EqualFold(options["file.suffix.include.compression"], "true"):
		return "." + codec + "." + format
	default:
		return "." + format
	}
}
