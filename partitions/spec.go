// Package partitions names partitions: it turns typed values into specs and folder paths exactly
// as Java Paimon does, and back. No path that it builds can leave the table's folder.
// It also keeps a catalog's record of them: paged registration, a cached listing, and sync.
package partitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Pair is one partition key and its value, as text that is not escaped.
type Pair struct{ Key, Value string }

// Spec names a partition, in the order of the table's partition keys. In JSON it is an object.
type Spec []Pair

// Get returns the value of a key.
func (s Spec) Get(key string) (value string, ok bool) {
	for _, p := range s {
		if p.Key == key {
			return p.Value, true
		}
	}
	return "", false
}

// String returns the partition's escaped name, such as "dt=2026-01-01/hour=10%3A00".
func (s Spec) String() string {
	parts := make([]string, len(s))
	for i, p := range s {
		parts[i] = escape(p.Key) + "=" + escape(p.Value)
	}
	return strings.Join(parts, "/")
}

// ParseSpec reads a name as Spec.String writes it.
func ParseSpec(name string) (Spec, error) {
	if name == "" {
		return nil, nil
	}
	var spec Spec
	for part := range strings.SplitSeq(strings.TrimSuffix(name, "/"), "/") {
		key, value, ok := strings.Cut(part, "=")
		if !ok || key == "" || value == "" {
			return nil, fmt.Errorf("partition %q: %q is not key=value", name, part)
		}
		key = Unescape(key)
		if _, repeated := spec.Get(key); repeated {
			return nil, fmt.Errorf("partition %q names %q twice", name, key)
		}
		spec = append(spec, Pair{key, Unescape(value)})
	}
	return spec, nil
}

// MarshalJSON keeps the keys in order, on which some catalog servers rely.
func (s Spec) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, p := range s {
		if i > 0 {
			out = append(out, ',')
		}
		key, _ := json.Marshal(p.Key) // A string always encodes.
		value, _ := json.Marshal(p.Value)
		out = append(append(append(out, key...), ':'), value...)
	}
	return append(out, '}'), nil
}

// UnmarshalJSON keeps the keys in the order given. A null value reads as empty, which Layout.Path refuses.
func (s *Spec) UnmarshalJSON(data []byte) error {
	*s = nil
	dec := json.NewDecoder(bytes.NewReader(data))
	start, err := dec.Token()
	if err != nil || start == nil {
		return err
	}
	if start != json.Delim('{') {
		return errors.New("a partition spec must be a JSON object")
	}
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return err
		}
		var p Pair
		p.Key, _ = key.(string)
		if err := dec.Decode(&p.Value); err != nil {
			return fmt.Errorf("partition key %q: %w", p.Key, err)
		}
		*s = append(*s, p)
	}
	return nil
}

func needsEscape(r rune) bool {
	return r < 0x20 || r == 0x7f || strings.ContainsRune(`"#%'*/:=?\{}[]^`, r)
}

// escape makes a key or a value safe as part of a folder's name.
func escape(text string) string {
	if !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	out := make([]byte, 0, len(text)+8)
	for _, c := range []byte(text) {
		if needsEscape(rune(c)) {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// Unescape undoes escape. As in Java, %XX is the code point XX, and a malformed % stays.
func Unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				out.WriteRune(rune(code))
				i += 2
				continue
			}
		}
		out.WriteByte(text[i])
	}
	return out.String()
}
