package route

import (
	"regexp"
	"strings"
)

// Type is a kind of file that is named with a UUID and never rewritten.
type Type string

// The types, as io-cache.whitelist and io-cache.routes spell them.
const (
	Meta        Type = "meta"
	Data        Type = "data"
	BucketIndex Type = "bucket-index"
	GlobalIndex Type = "global-index"
	FileIndex   Type = "file-index"
)

var allTypes = []Type{Meta, Data, BucketIndex, GlobalIndex, FileIndex}

const uuid = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`

var (
	afterPrefix = regexp.MustCompile(`^` + uuid + `-\d+(?:\.[A-Za-z0-9_-]+)+$`)
	metaName    = regexp.MustCompile(`^(?:(?:manifest-list|index-manifest|stat)-` + uuid + `-\d+|manifest-` + uuid + `-(?:changelog-)?\d+(?:\.avro\.sidecar)?)$`)
	bucketIndex = regexp.MustCompile(`^index-` + uuid + `-\d+$`)
	globalIndex = regexp.MustCompile(`^[^.].*-global-index-` + uuid + `\.index$`)
)

// Classify returns the type of the object at key, or "" if a cache could hold a stale copy of it.
// Data files start with "data-", "changelog-" or one of prefixes.
func Classify(key string, prefixes []string) Type {
	name := key[strings.LastIndexByte(key, '/')+1:]
	if staged(key) || strings.HasSuffix(name, ".tmp") || strings.Contains(name, ".tmp.") || strings.Contains(name, ".tmp-") {
		return ""
	}
	for _, prefix := range append([]string{"data-", "changelog-"}, prefixes...) {
		rest, ok := strings.CutPrefix(name, prefix)
		if !ok || strings.TrimSpace(prefix) == "" || !afterPrefix.MatchString(rest) {
			continue
		}
		if strings.HasSuffix(name, ".index") {
			return FileIndex
		}
		return Data
	}
	switch {
	case metaName.MatchString(name):
		return Meta
	case bucketIndex.MatchString(name):
		return BucketIndex
	case globalIndex.MatchString(name):
		return GlobalIndex
	}
	return ""
}

func staged(key string) bool {
	for folder := range strings.SplitSeq(key, "/") {
		if folder == "_ingestd" || folder == "_temporary" {
			return true
		}
	}
	return false
}
