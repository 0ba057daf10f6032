// Package builtin is the provider of the file formats that come with ingestd.
package builtin

import (
	"ingestd/format"
	"ingestd/format/orc"
	"ingestd/format/parquet"
	"ingestd/format/text"
)

type implementation struct {
	reader    format.ReaderFactory
	writer    format.WriterFactory
	validator format.Validator
}

type provider map[string]implementation

// Provider returns the built-in provider, whose identifier is "builtin".
func Provider() format.Provider {
	return provider{
		"parquet": {parquet.NewReader, parquet.NewWriter, parquet.Validate},
		"orc":     {orc.NewReader, orc.NewWriter, orc.Validate},
		"csv":     {text.NewCSVReader, text.NewCSVWriter, text.ValidateCSV},
		"json":    {text.NewJSONReader, text.NewJSONWriter, text.ValidateJSON},
	}
}

// Registry returns a registry of the built-in provider and the given others.
func Registry(others ...format.Provider) (*format.Registry, error) {
	return format.NewRegistry(Provider(), others...)
}

func (provider) Identifier() string                        { return "builtin" }
func (p provider) Reader(name string) format.ReaderFactory { return p[name].reader }
func (p provider) Writer(name string) format.WriterFactory { return p[name].writer }
func (p provider) Validator(name string) format.Validator  { return p[name].validator }
