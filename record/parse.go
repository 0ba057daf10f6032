package record

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const maxTypeDepth = 1024

// ParseType reads a type in Paimon's SQL spelling, such as "DECIMAL(10, 2) NOT NULL" or
// "ARRAY<ROW<a INT, b STRING>>". Letter case is free. Members of a Row get ID 0.
func ParseType(text string) (Type, error) {
	p := typeParser{rest: text}
	t := p.parse(0)
	if rest := strings.TrimSpace(p.rest); rest != "" {
		p.fail("unexpected %q", rest)
	}
	if p.err != nil {
		return Type{}, fmt.Errorf("type %q: %w", text, p.err)
	}
	return t, nil
}

// typeParser keeps its first error; after one, every step finds the input empty.
type typeParser struct {
	rest string
	err  error
}

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func (p *typeParser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.rest = ""
}

func (p *typeParser) word() string {
	p.rest = strings.TrimSpace(p.rest)
	after := strings.TrimLeftFunc(p.rest, isWordRune)
	w := p.rest[:len(p.rest)-len(after)]
	p.rest = after
	return w
}

// keywords consumes all of the words, or nothing.
func (p *typeParser) keywords(words ...string) bool {
	before := p.rest
	for _, w := range words {
		if !strings.EqualFold(p.word(), w) {
			p.rest = before
			return false
		}
	}
	return true
}

func (p *typeParser) accept(symbol string) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimSpace(p.rest), symbol)
	return ok
}

func (p *typeParser) expect(symbol string) {
	if !p.accept(symbol) {
		p.fail("expected %q", symbol)
	}
}

func (p *typeParser) number(what string, low, high int) int {
	n, err := strconv.Atoi(p.word())
	if err != nil || n < low || n > high {
		p.fail("the %s must be from %d to %d", what, low, high)
	}
	return n
}

func (p *typeParser) parameter(what string, fallback, low, high int) int {
	if !p.accept("(") {
		return fallback
	}
	n := p.number(what, low, high)
	p.expect(")")
	return n
}

func (p *typeParser) parse(depth int) Type {
	if depth > maxTypeDepth {
		p.fail("nested more than %d levels deep", maxTypeDepth)
		return Type{}
	}
	var t Type
	switch name := strings.ToUpper(p.word()); name {
	case "ARRAY":
		p.expect("<")
		elem := p.parse(depth + 1)
		p.expect(">")
		t = Type{Kind: Array, Elem: &elem}
	case "MAP":
		p.expect("<")
		key := p.parse(depth + 1)
		p.expect(",")
		elem := p.parse(depth + 1)
		p.expect(">")
		t = Type{Kind: Map, Key: &key, Elem: &elem}
	case "ROW":
		t = p.row(depth)
	default:
		t = p.atomic(name)
	}
	t.NotNull = p.keywords("NOT", "NULL")
	if !t.NotNull {
		p.keywords("NULL")
	}
	return t
}

var sizedKinds = map[string]Kind{"CHAR": Char, "VARCHAR": VarChar, "BINARY": Binary, "VARBINARY": VarBinary}

func (p *typeParser) atomic(name string) Type {
	switch name {
	case "INTEGER":
		return Type{Kind: Int}
	case "DOUBLE":
		p.keywords("PRECISION")
		return Type{Kind: Double}
	case "STRING":
		return Type{Kind: VarChar, Length: MaxLength}
	case "BYTES":
		return Type{Kind: VarBinary, Length: MaxLength}
	case "CHAR", "VARCHAR", "BINARY", "VARBINARY":
		return Type{Kind: sizedKinds[name], Length: p.parameter("length", 1, 1, MaxLength)}
	case "DECIMAL", "NUMERIC", "DEC":
		t := Type{Kind: Decimal, Precision: 10}
		if p.accept("(") {
			t.Precision = p.number("precision", 1, 38)
			if p.accept(",") {
				t.Scale = p.number("scale", 0, t.Precision)
			}
			p.expect(")")
		}
		return t
	case "TIME":
		t := Type{Kind: Time, Precision: p.parameter("precision", 0, 0, 9)}
		p.keywords("WITHOUT", "TIME", "ZONE")
		return t
	case "TIMESTAMP", "TIMESTAMP_LTZ":
		t := Type{Kind: Timestamp, Precision: p.parameter("precision", 6, 0, 9)}
		if name == "TIMESTAMP_LTZ" || p.keywords("WITH", "LOCAL", "TIME", "ZONE") {
			t.Kind = TimestampLTZ
		} else {
			p.keywords("WITHOUT", "TIME", "ZONE")
		}
		return t
	}
	for kind, plain := range plainNames {
		if plain == name {
			return Type{Kind: kind}
		}
	}
	p.fail("%q is not a supported type; use BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL, "+
		"STRING, CHAR, VARCHAR, BYTES, BINARY, VARBINARY, DATE, TIME, TIMESTAMP, ARRAY, MAP or ROW", name)
	return Type{}
}

func (p *typeParser) row(depth int) Type {
	closer := ")"
	if !p.accept("(") {
		p.expect("<")
		closer = ">"
	}
	t := Type{Kind: Row}
	seen := map[string]bool{}
	for more := true; more; more = p.accept(",") {
		name := p.memberName()
		if seen[name] {
			p.fail("two members are named %q", name)
		}
		seen[name] = true
		t.Fields = append(t.Fields, Field{Name: name, Type: p.parse(depth + 1)})
	}
	p.expect(closer)
	return t
}

func (p *typeParser) memberName() string {
	var name string
	if p.accept("`") {
		for {
			part, rest, closed := strings.Cut(p.rest, "`")
			if !closed {
				p.fail("a quoted name is not closed")
				return ""
			}
			name += part
			var doubled bool
			if p.rest, doubled = strings.CutPrefix(rest, "`"); !doubled {
				break
			}
			name += "`"
		}
	} else {
		name = p.word()
	}
	if name == "" {
		p.fail("expected a member's name")
	}
	return name
}
