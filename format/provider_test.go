package format_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"ingestd/format"
)

// fake supplies code for one format, which fails with the provider's identifier.
type fake struct{ id, format string }

type otherFake struct{ fake }

func (f fake) Identifier() string { return f.id }

func (f fake) Reader(name string) format.ReaderFactory {
	if name != f.format {
		return nil
	}
	return func(format.Input, format.ReaderOptions) (format.Reader, error) { return nil, errors.New(f.id) }
}

func (f fake) Writer(name string) format.WriterFactory {
	if name != f.format {
		return nil
	}
	return func(io.Writer, format.WriterOptions) (format.Writer, error) { return nil, errors.New(f.id) }
}

func (f fake) Validator(name string) format.Validator {
	if name != f.format {
		return nil
	}
	return func(format.WriterOptions) error { return errors.New(f.id) }
}

type options = map[string]string

func registry(t *testing.T) *format.Registry {
	t.Helper()
	r, err := format.NewRegistry(fake{"builtin", "orc"}, fake{"A", "orc"}, fake{"b", "orc"}, fake{"avro-only", "avro"})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// chosen returns who reads, writes and validates, with "!" for an unknown provider and "?" for an unknown format.
func chosen(r *format.Registry, name string, o options) string {
	read, readErr := r.Reader(name, o)
	if readErr == nil {
		_, readErr = read(nil, format.ReaderOptions{})
	}
	write, writeErr := r.Writer(name, o)
	if writeErr == nil {
		_, writeErr = write(nil, format.WriterOptions{})
	}
	validate, validateErr := r.Validator(name, o)
	if validateErr == nil {
		validateErr = validate(format.WriterOptions{})
	}
	var names []string
	for _, err := range []error{readErr, writeErr, validateErr} {
		switch {
		case errors.Is(err, format.ErrUnknownProvider):
			names = append(names, "!")
		case errors.Is(err, format.ErrUnknownFormat):
			names = append(names, "?")
		default:
			names = append(names, err.Error())
		}
	}
	return strings.Join(names, " ")
}

func TestOptionsSelectAProviderForEachOperation(t *testing.T) {
	for _, c := range []struct {
		rule, format string
		options      options
		want         string
	}{
		{"none selected", "orc", nil, "builtin builtin builtin"},
		{"reading alone", "orc", options{"file.format.read-provider": "b"}, "b builtin builtin"},
		{"writing alone", "orc", options{"file.format.write-provider": "b"}, "builtin b builtin"},
		{"validation alone", "orc", options{"file.format.validation-provider": "b"}, "builtin builtin b"},
		{"fallback", "orc", options{"file.format.provider": "b", "file.format.write-provider": "A"}, "b A b"},
		{"built-in by name", "orc", options{"file.format.provider": "b", "file.format.read-provider": "builtin"}, "builtin b b"},
		{"letter case", "ORC", options{"file.format.provider": "a", "file.format.read-provider": "B"}, "b A A"},
		{"declining", "orc", options{"file.format.provider": "b", "file.format.read-provider": "avro-only"}, "builtin b b"},
		{"unknown only when needed", "orc", options{"file.format.write-provider": "nope"}, "builtin ! builtin"},
		{"used only when selected", "avro", options{"file.format.read-provider": "avro-only"}, "avro-only ? ?"},
	} {
		if got := chosen(registry(t), c.format, c.options); got != c.want {
			t.Errorf("%s: got %q, want %q", c.rule, got, c.want)
		}
	}
}

func TestAnUnknownProviderListsTheKnownOnes(t *testing.T) {
	_, err := registry(t).Reader("orc", options{"file.format.provider": "nope"})
	const want = `unknown format provider "nope" in file.format.provider; the known ones are: a, avro-only, b, builtin`
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestDuplicatesAreNamedInOneOrder(t *testing.T) {
	builtin, first, second := fake{"builtin", "orc"}, fake{"X", "orc"}, otherFake{fake{"x", "orc"}}
	const want = `two format providers have one identifier, "x": format_test.fake ("X") and format_test.otherFake ("x")`
	for _, order := range [][]format.Provider{{first, second}, {second, first}} {
		if _, err := format.NewRegistry(builtin, order...); !errors.Is(err, format.ErrDuplicateProvider) || err.Error() != want {
			t.Errorf("got %v", err)
		}
	}
	for _, bad := range []format.Provider{nil, fake{" ", "orc"}, fake{"BuiltIn", "orc"}} {
		if _, err := format.NewRegistry(builtin, bad); err == nil {
			t.Errorf("%v was accepted", bad)
		}
	}
}

func TestExtensionsFollowPaimon(t *testing.T) {
	suffix := options{"file.suffix.include.compression": "true"}
	for want, got := range map[string]string{
		".parquet":     format.Extension("parquet", "zstd", nil),
		".zst.parquet": format.Extension("Parquet", "ZSTD", suffix),
		".orc":         format.Extension("orc", "none", suffix),
		".zlib.orc":    format.Extension("orc", "zlib", suffix),
		".csv":         format.Extension("csv", "none", nil),
		".csv.gz":      format.Extension("csv", "gzip", nil),
		".json.zst":    format.Extension("json", "zstd", suffix),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
