package route

import (
	"strings"
	"testing"
)

func withID(s string) string {
	return strings.ReplaceAll(s, "{U}", "3fa85f64-5717-4562-b3fc-2c963f66afa6")
}

func TestOnlyNamesThatAreNeverRewrittenHaveAType(t *testing.T) {
	for _, c := range []struct {
		key, prefix string
		want        Type
	}{
		{"manifest/manifest-{U}-4", "", Meta},
		{"manifest/manifest-list-{U}-17", "", Meta},
		{"manifest/index-manifest-{U}-2", "", Meta},
		{"manifest/manifest-{U}-4.avro.sidecar", "", Meta},
		{"manifest/manifest-{U}-changelog-3", "", Meta},
		{"statistics/stat-{U}-9", "", Meta},
		{"bucket-3/data-{U}-120.parquet", "", Data},
		{"h=1/bucket-3/data-{U}-1.orc", "", Data},
		{"bucket-3/data-{U}-1.zstd.parquet", "", Data},
		{"bucket-3/data-{U}-1.parquet.row", "", Data},
		{"bucket-3/data-{U}-1.blob", "", Data},
		{"bucket-3/changelog-{U}-1.avro", "", Data},
		{"data-{U}-1.csv.gz", "", Data},
		{"kind=a.tmp-b/bucket-0/data-{U}-1.orc", "", Data},
		{"name=_ingestd/bucket-0/data-{U}-1.orc", "", Data},
		{"bucket-3/clicks_{U}-1.orc", "clicks_", Data},
		{"bucket-3/data-{U}-1.orc", "clicks_", Data},
		{"bucket-3/data-v2-{U}-1.orc", "data-v2-", Data},
		{"bucket-3/manifest-{U}-1.orc", "manifest-", Data},
		{"manifest/manifest-{U}-1", "manifest-", Meta},
		{"bucket-3/data-{U}-1.orc.index", "", FileIndex},
		{"bucket-3/data-{U}-1.orc-2.index", "", FileIndex},
		{"bucket-3/clicks_{U}-1.orc.index", "clicks_", FileIndex},
		{"index/index-{U}-31", "", BucketIndex},
		{"bucket-3/index-{U}-31", "", BucketIndex},
		{"index/bitmap-global-index-{U}.index", "", GlobalIndex},

		{"snapshot/snapshot-7", "", ""},
		{"snapshot/snapshot-7", "snapshot-", ""},
		{"snapshot/LATEST", "", ""},
		{"snapshot/EARLIEST", "", ""},
		{"schema/schema-0", "", ""},
		{"changelog/changelog-7", "", ""},
		{"tag/tag-{U}-1", "", ""},
		{"consumer/consumer-{U}-1", "", ""},
		{"service/service-lookup", "", ""},
		{"h=1/_SUCCESS", "", ""},
		{"_ingestd/clicks/staged/data-{U}-1.parquet", "", ""},
		{"h=1/_temporary/data-{U}-1.parquet", "", ""},
		{"manifest/.manifest-{U}-4.{U}.tmp", "", ""},
		{"bucket-3/data-{U}-1.orc.tmp", "", ""},
		{"bucket-3/data-{U}-1.tmp.orc", "", ""},
		{"bucket-3/data-{U}-1.orc.tmp-5", "", ""},
		{"bucket-3/clicks_{U}-1.orc", "", ""},
		{"bucket-3/ {U}-1.orc", " ", ""},
		{"bucket-3/{U}-1.orc", "", ""},
		{"bucket-3/data-1.orc", "", ""},
		{"bucket-3/data-{U}.orc", "", ""},
		{"bucket-3/data-{U}-1", "", ""},
		{"bucket-3/data-3FA85F64-5717-4562-B3FC-2C963F66AFA6-1.orc", "", ""},
		{"manifest/manifest-{U}-4.bak", "", ""},
		{"manifest/manifest-old", "", ""},
		{"index/index-7", "", ""},
		{"index/notes.index", "", ""},
		{"data-{U}-1.orc/part-0", "", ""},
		{"", "", ""},
	} {
		if got := Classify(withID(c.key), []string{c.prefix}); got != c.want {
			t.Errorf("%q with prefix %q is %q, want %q", c.key, c.prefix, got, c.want)
		}
	}
}
