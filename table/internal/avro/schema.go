// Package avro reads and writes the Avro containers that hold Paimon's manifests. It binds each
// file's own schema to a struct once, so that a record costs no reflection and no allocation.
package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
)

// ErrCorrupt marks every error that is the fault of a file's content.
var ErrCorrupt = errors.New("damaged or unsupported Avro")

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// maxNodes bounds a schema with its named types written out, and so the work of skipping a value.
const maxNodes = 4096

// node is a parsed schema. Recursive types are refused.
type node struct {
	kind     string   // as Avro names it, but "long" for int and enum, and "bytes" for string
	children []*node  // a record's fields, a union's branches, or the item of an array or map
	names    []string // of a record's fields
	size     int      // of a fixed
	nodes    int
	source   any
}

type schemaParser map[string]*node

// A table's many manifests have few schemas, and parsing one costs more than reading a small manifest.
var (
	knownSchemas sync.Map // by their text; the nodes never change
	knownBytes   atomic.Int64
)

const maxKnownBytes = 256 << 10

func parseKnownSchema(text []byte) (*node, error) {
	if n, ok := knownSchemas.Load(string(text)); ok {
		return n.(*node), nil
	}
	n, err := parseSchema(text)
	if err == nil && knownBytes.Add(int64(len(text))) <= maxKnownBytes {
		knownSchemas.Store(string(text), n)
	}
	return n, err
}

func parseSchema(text []byte) (*node, error) {
	var source any
	if err := json.Unmarshal(text, &source); err != nil {
		return nil, corrupt("schema: %v", err)
	}
	return schemaParser{}.parse(source)
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (p schemaParser) parse(source any) (*node, error) {
	switch s := source.(type) {
	case string:
		return p.named(s, source)
	case []any:
		return p.parent(&node{kind: "union", source: source}, s...)
	case map[string]any:
		n, err := p.object(s)
		if name, ok := s["name"].(string); ok && err == nil {
			p[shortName(name)] = n
		}
		return n, err
	default:
		return nil, corrupt("schema: %v is not a type", source)
	}
}

func (p schemaParser) named(name string, source any) (*node, error) {
	switch name {
	case "int", "long", "enum":
		return &node{kind: "long", source: source}, nil
	case "string", "bytes":
		return &node{kind: "bytes", source: source}, nil
	case "null":
		return &node{kind: name, source: source}, nil
	case "boolean":
		return &node{kind: "fixed", size: 1, source: source}, nil
	case "float":
		return &node{kind: "fixed", size: 4, source: source}, nil
	case "double":
		return &node{kind: "fixed", size: 8, source: source}, nil
	}
	if n := p[shortName(name)]; n != nil {
		return n, nil
	}
	return nil, corrupt("schema: unknown type %q", name)
}

func (p schemaParser) object(s map[string]any) (*node, error) {
	kind, ok := s["type"].(string)
	if !ok {
		return p.parse(s["type"])
	}
	n := &node{kind: kind, source: s}
	switch kind {
	case "array":
		return p.parent(n, s["items"])
	case "map":
		return p.parent(n, s["values"])
	case "fixed":
		size, _ := s["size"].(float64)
		if size < 0 || size > maxBlockBytes {
			return nil, corrupt("schema: a fixed of size %v", size)
		}
		n.size = int(size)
		return n, nil
	case "record":
		fields, _ := s["fields"].([]any)
		types := make([]any, len(fields))
		for i := range fields {
			field, _ := fields[i].(map[string]any)
			name, _ := field["name"].(string)
			n.names, types[i] = append(n.names, name), field["type"]
		}
		return p.parent(n, types...)
	default:
		return p.named(kind, s)
	}
}

func (p schemaParser) parent(n *node, children ...any) (*node, error) {
	for _, source := range children {
		child, err := p.parse(source)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
		if n.nodes += 1 + child.nodes; n.nodes > maxNodes {
			return nil, corrupt("schema: more than %d types", maxNodes)
		}
	}
	return n, nil
}

// optional unwraps a union of null and one type, and gives that type's branch. For any other
// node the branch is -1.
func (n *node) optional() (inner *node, branch int64) {
	if n.kind == "union" && len(n.children) == 2 {
		for i, child := range n.children {
			if child.kind == "null" {
				return n.children[1-i], int64(1 - i)
			}
		}
	}
	return n, -1
}
