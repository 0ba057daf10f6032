package parquet

import (
	meta "github.com/parquet-go/parquet-go/format"
)

type pageHeader struct {
	kind               meta.PageType
	rawSize, size      int
	checksum           uint32
	hasChecksum        bool
	count              int
	encoding           meta.Encoding
	levelEncodings     [2]meta.Encoding // definition, then repetition; version 1
	defBytes, repBytes int              // version 2
	isStored           bool             // version 2: not compressed
}

func (h *pageHeader) parse(r *thriftReader) {
	*h = pageHeader{kind: -1}
	for id := range r.fields() {
		switch id {
		case 1:
			h.kind = meta.PageType(r.size())
		case 2:
			h.rawSize = r.size()
		case 3:
			h.size = r.size()
		case 4:
			h.checksum, h.hasChecksum = uint32(r.integer()), true
		case 5, 7, 8:
			h.parseDetails(r, id == 8, id == 5)
		}
	}
}

func (h *pageHeader) parseDetails(r *thriftReader, v2, v1 bool) {
	for id := range r.fields() {
		switch {
		case id == 1:
			h.count = r.size()
		case id == 2 && !v2, id == 4 && v2:
			h.encoding = meta.Encoding(r.size())
		case (id == 3 || id == 4) && v1:
			h.levelEncodings[id-3] = meta.Encoding(r.size())
		case id == 5 && v2:
			h.defBytes = r.size()
		case id == 6 && v2:
			h.repBytes = r.size()
		case id == 7 && v2:
			h.isStored = !r.flag()
		}
	}
}
