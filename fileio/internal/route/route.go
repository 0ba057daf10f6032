// Package route decides, from the io-cache.* options alone, whether a storage request goes to a
// cache or to origin. It does no I/O.
package route

import (
	"slices"

	"ingestd/fileio/internal/object"
)

// Access is what a request does to a file.
type Access int

// The accesses that a policy can send to a cache, and all the rest.
const (
	Other  Access = iota // exists, write, list, delete, copy, and reads that must see origin
	Read                 // a file's content
	Status               // a file's size or time
)

// Target is a cache.
type Target struct {
	Name      string
	Endpoint  string // empty if it is declared but unusable
	Region    string // empty for origin's
	PathStyle bool
}

// Rules are parsed options.
type Rules struct {
	// Off says why nothing is routed, and is empty if routing is on.
	Off string
	// Warnings name the options that can have no effect.
	Warnings []string

	origin       string
	read, status bool
	table        object.Path
	prefixes     []string
	whitelist    []Type
	targets      map[Type]*Target
}

// Decision is where a request goes.
type Decision struct {
	Target *Target // nil for origin
	Origin string  // origin's endpoint; empty for the one that the backend's own options give
	Reason string  // why origin
}

// Route decides one request.
func (r *Rules) Route(access Access, path object.Path) Decision {
	if r.Off != "" {
		return Decision{Reason: r.Off}
	}
	if r.table.Scheme != "" && r.table.Scheme != path.Scheme {
		return Decision{Reason: "not the table's kind of storage"}
	}
	target, reason := r.target(access, path)
	return Decision{target, r.origin, reason}
}

func (r *Rules) target(access Access, path object.Path) (*Target, string) {
	if access == Other {
		return nil, "never cached"
	}
	if path.Bucket != r.table.Bucket {
		return nil, "not the table's bucket"
	}
	kind := Classify(path.Key, r.prefixes)
	switch {
	case kind == "":
		return nil, "may change"
	case access == Read && !r.read, access == Status && !r.status:
		return nil, "not in io-cache.policy"
	case !slices.Contains(r.whitelist, kind):
		return nil, "not in io-cache.whitelist"
	case r.targets[kind] == nil:
		return nil, "no usable route"
	}
	return r.targets[kind], ""
}
