package table

import (
	"encoding/json"
	"math"
)

// CommitKind says what a snapshot did. Streaming readers take only the files of an Append.
type CommitKind string

// The kinds of commit.
const (
	Append    CommitKind = "APPEND"
	Compact   CommitKind = "COMPACT"
	Overwrite CommitKind = "OVERWRITE"
	Analyze   CommitKind = "ANALYZE"
)

const snapshotVersion = 3

// Snapshot is one state of a table, as in a snapshot file. Treat it as immutable once shared.
type Snapshot struct {
	Version                   int               `json:"version"`
	UUID                      string            `json:"uuid,omitempty"` // older writers give none
	ID                        int64             `json:"id"`
	SchemaID                  int64             `json:"schemaId"`
	BaseManifestList          string            `json:"baseManifestList"`
	BaseManifestListSize      int64             `json:"baseManifestListSize,omitempty"`
	DeltaManifestList         string            `json:"deltaManifestList"`
	DeltaManifestListSize     int64             `json:"deltaManifestListSize,omitempty"`
	ChangelogManifestList     string            `json:"changelogManifestList,omitempty"`
	ChangelogManifestListSize int64             `json:"changelogManifestListSize,omitempty"`
	IndexManifest             string            `json:"indexManifest,omitempty"`
	CommitUser                string            `json:"commitUser"`
	CommitIdentifier          int64             `json:"commitIdentifier"`
	CommitKind                CommitKind        `json:"commitKind"`
	TimeMillis                int64             `json:"timeMillis"`
	TotalRecordCount          int64             `json:"totalRecordCount"`
	DeltaRecordCount          int64             `json:"deltaRecordCount"`
	ChangelogRecordCount      *int64            `json:"changelogRecordCount,omitempty"`
	Watermark                 *int64            `json:"watermark,omitempty"`
	Statistics                string            `json:"statistics,omitempty"`
	Properties                map[string]string `json:"properties,omitempty"`
	NextRowID                 *int64            `json:"nextRowId,omitempty"`
	WriterVersion             string            `json:"writerVersion,omitempty"`
	Operation                 string            `json:"operation,omitempty"`
}

// ParseSnapshot reads a snapshot file.
func ParseSnapshot(data []byte) (*Snapshot, error) {
	var s Snapshot
	if err := json.Unmarshal(data, &s); err != nil {
		return nil, corruptf("%w", err)
	}
	if s.Version > snapshotVersion {
		return nil, corruptf("the snapshot has version %d, and only those up to %d are known", s.Version, snapshotVersion)
	}
	if s.ID < 1 || s.BaseManifestList == "" || s.DeltaManifestList == "" {
		return nil, corruptf("the snapshot lacks its id or a manifest list")
	}
	if s.Watermark != nil && *s.Watermark == math.MinInt64 { // Flink's way to say that there is none.
		s.Watermark = nil
	}
	return &s, nil
}

// Same reports whether both are the very same commit. A rollback lets another one take the id.
func (s *Snapshot) Same(other *Snapshot) bool {
	if s == nil || other == nil {
		return s == other
	}
	return s.ID == other.ID && s.UUID == other.UUID && s.DeltaManifestList == other.DeltaManifestList
}
