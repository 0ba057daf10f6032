package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
)

const (
	// sampleEntries is how many distinct values it takes to judge whether a dictionary can hold them all.
	sampleEntries = 512
	golden        = 0x9E3779B97F4A7C15
	// maxShortKey is the most bytes that fit in a key beside their count.
	maxShortKey = 7
)

var hashSeed = maphash.MakeSeed()

// dictionary numbers a column chunk's distinct values. Each has a 64-bit key: a number or a short
// string is its own key, and a longer string's is its hash with the top bit set.
type dictionary struct {
	open  bool // whether new values go through it
	limit int  // on the size of page

	page  []byte   // the values, plainly encoded
	ends  []int32  // where each string ends in page, after a first 0
	keys  []uint64 // by id
	table []int32  // open addressing: an id plus one, or 0
	shift uint8    // takes a product with golden down to an index of table

	seen      int // values looked up
	seenBytes int // their plain size
}

func (d *dictionary) len() int { return len(d.keys) }

// entry returns a string with its length before it.
func (d *dictionary) entry(id int32) []byte { return d.page[d.ends[id]:d.ends[id+1]] }

func (d *dictionary) footprint() int {
	return cap(d.page) + footprint(d.ends) + footprint(d.keys) + footprint(d.table)
}

// close stops look-ups and keeps the page.
func (d *dictionary) close() {
	d.open = false
	release(&d.table)
	release(&d.ends)
}

func (d *dictionary) free() {
	d.close()
	release(&d.page)
	release(&d.keys)
	d.seen, d.seenBytes = 0, 0
}

// exhausted reports whether the dictionary is full, or is bound to be. Drawing n distinct values
// from N repeats about n²/2N on the way, so a few hundred values give away a column of unique ones.
func (d *dictionary) exhausted() bool {
	n := d.len()
	if len(d.page) >= d.limit {
		return true
	}
	return n >= sampleEntries && n*len(d.page)/(2*(d.seen-n+1)) >= d.limit
}

// makeRoom keeps the table at most a quarter full, so that a look-up seldom takes a second probe.
func (d *dictionary) makeRoom() {
	if 4*d.len() < len(d.table) {
		return
	}
	size := max(256, 2*len(d.table))
	d.table = extend(d.table[:0], size)
	clear(d.table)
	d.shift = uint8(64 - bits.TrailingZeros(uint(size)))
	for id, key := range d.keys {
		at := d.home(key)
		for d.table[at] != 0 {
			at = (at + 1) & (size - 1)
		}
		d.table[at] = int32(id + 1)
	}
}

func (d *dictionary) home(key uint64) int { return int((key ^ key>>29) * golden >> (d.shift & 63)) }

func (d *dictionary) insert(at int, key uint64) int32 {
	d.keys = append(reserve(d.keys, 1), key)
	d.table[at] = int32(d.len())
	d.makeRoom()
	return int32(d.len() - 1)
}

// addWords sets the id of each word, whose plain size is size. It stops with false once exhausted.
func (d *dictionary) addWords(ids []int32, words []int64, size int) bool {
	d.makeRoom()
	before := d.seen
	for i, word := range words {
		key := uint64(word)
		at := d.home(key)
		id := d.table[at] - 1
		for id >= 0 && d.keys[id] != key {
			at = (at + 1) & (len(d.table) - 1)
			id = d.table[at] - 1
		}
		if id < 0 {
			id = d.insert(at, key)
			d.page = binary.LittleEndian.AppendUint64(reserve(d.page, 8), key)[:len(d.page)+size]
			if d.seen = before + i + 1; id%64 == 63 && d.exhausted() {
				return false
			}
		}
		ids[i] = id
	}
	d.seen = before + len(words)
	return true
}

// addBytes sets the id of each of the given rows of a column.
func (d *dictionary) addBytes(ids []int32, data []byte, offsets []uint32, rows []int32) {
	if d.makeRoom(); len(d.ends) == 0 {
		d.ends = append(reserve(d.ends, 1), 0)
	}
	total := 0
	for i, row := range rows {
		v := data[offsets[row]:offsets[row+1]]
		total += len(v)
		var key uint64
		if len(v) <= maxShortKey {
			key = shortKey(v)
		} else {
			key = maphash.Bytes(hashSeed, v) | 1<<63
		}
		at := d.home(key)
		id := d.table[at] - 1
		for id >= 0 && (d.keys[id] != key || len(v) > maxShortKey && !bytes.Equal(d.entry(id)[4:], v)) {
			at = (at + 1) & (len(d.table) - 1)
			id = d.table[at] - 1
		}
		if id < 0 {
			id = d.insert(at, key)
			d.page = append(binary.LittleEndian.AppendUint32(reserve(d.page, 4+len(v)), uint32(len(v))), v...)
			d.ends = append(reserve(d.ends, 1), int32(len(d.page)))
		}
		ids[i] = id
	}
	d.seen += len(rows)
	d.seenBytes += total + 4*len(rows)
}

func shortKey(v []byte) uint64 {
	key := uint64(len(v)) << 56
	if cap(v) >= 8 {
		return key | binary.LittleEndian.Uint64(v[:8])&(1<<(8*uint(len(v))&63)-1)
	}
	for i, b := range v {
		key |= uint64(b) << (8 * i)
	}
	return key
}
