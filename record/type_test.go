package record_test

import (
	"strings"
	"testing"

	"ingestd/record"
)

func TestTypesParseToTheirCanonicalSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"integer not null":                "INT NOT NULL",
		"double precision NULL":           "DOUBLE",
		"numeric":                         "DECIMAL(10, 0)",
		"dec( 38 ,38 )":                   "DECIMAL(38, 38)",
		"char":                            "CHAR(1)",
		"VARCHAR(2147483647)":             "STRING",
		"varbinary(2147483647)":           "BYTES",
		"time without time zone":          "TIME(0)",
		"timestamp":                       "TIMESTAMP(6)",
		"timestamp_ltz(9)":                "TIMESTAMP(9) WITH LOCAL TIME ZONE",
		"map<string not null,array<int>>": "MAP<STRING NOT NULL, ARRAY<INT>>",
		"row(größe int, `a``b c` date)":   "ROW<größe INT, `a``b c` DATE>",
	} {
		got, err := record.ParseType(text)
		if err != nil || got.String() != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestWrongTypesAreRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "not a supported type",
		"VARIANT":                      "not a supported type",
		"DECIMAL(39)":                  "from 1 to 38",
		"DECIMAL(5, 6)":                "from 0 to 5",
		"TIMESTAMP(10)":                "from 0 to 9",
		"VARCHAR(0)":                   "length",
		"ARRAY<INT":                    `expected ">"`,
		"INT INT":                      "unexpected",
		"ROW<>":                        "member's name",
		"ROW<a INT, a INT>":            "two members",
		"ROW<`a INT>":                  "not closed",
		strings.Repeat("ARRAY<", 2000): "levels deep",
	} {
		if _, err := record.ParseType(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %.200v, want %s", text, err, want)
		}
	}
}

func TestTypesDifferInEveryParameter(t *testing.T) {
	spellings := []string{
		"INT", "INT NOT NULL", "BIGINT", "CHAR(1)", "CHAR(2)", "DECIMAL(5, 1)", "DECIMAL(5, 2)", "DECIMAL(6, 2)", "ARRAY<INT>",
		"ARRAY<DATE>", "MAP<INT, INT>", "MAP<DATE, INT>", "ROW<a INT>", "ROW<b INT>", "ROW<a DATE>", "ROW<a INT, b INT>",
	}
	for _, a := range spellings {
		for _, b := range spellings {
			if got := parse(t, a).Equal(parse(t, b)); got != (a == b) {
				t.Errorf("%s equal to %s: %v", a, b, got)
			}
		}
	}
}

func parse(t *testing.T, text string) *record.Type {
	t.Helper()
	typ, err := record.ParseType(text)
	if err != nil {
		t.Fatal(err)
	}
	return &typ
}

func FuzzAParsedTypeSpellsItself(f *testing.F) {
	f.Add("ROW<a MAP<INT, ARRAY<DECIMAL(5,2) NOT NULL>>, `b c` TIMESTAMP(3) WITH LOCAL TIME ZONE>")
	f.Fuzz(func(t *testing.T, text string) {
		if typ, err := record.ParseType(text); err == nil && !typ.Equal(parse(t, typ.String())) {
			t.Errorf("%s does not parse back", typ)
		}
	})
}
