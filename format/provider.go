package format

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Provider supplies code for file formats. Each method is given a format's name in lower case,
// such as "orc", and declines by returning nil. A Provider is safe for concurrent use.
type Provider interface {
	// Identifier is the name by which table options select the provider. Letter case is free.
	Identifier() string
	Reader(format string) ReaderFactory
	Writer(format string) WriterFactory
	Validator(format string) Validator
}

// The table options that select a provider. optionProvider is the fallback for the other three.
const (
	optionProvider           = "file.format.provider"
	optionReadProvider       = "file.format.read-provider"
	optionWriteProvider      = "file.format.write-provider"
	optionValidationProvider = "file.format.validation-provider"
)

// The errors of a Registry. Retrying cures none of them.
var (
	ErrDuplicateProvider = errors.New("two format providers have one identifier")
	ErrUnknownProvider   = errors.New("unknown format provider")
	ErrUnknownFormat     = errors.New("unsupported file format")
)

// Registry finds the code for an operation on a format: that of the provider which the table's
// options select, or the built-in one if they select none or it declines. It is immutable.
type Registry struct {
	builtin   Provider
	providers map[string]Provider
}

// NewRegistry returns a registry of the built-in provider, from package format/builtin, and others.
func NewRegistry(builtin Provider, others ...Provider) (*Registry, error) {
	r := &Registry{builtin: builtin, providers: map[string]Provider{}}
	claims := map[string][]string{}
	for _, p := range append([]Provider{builtin}, others...) {
		if p == nil {
			return nil, errors.New("a format provider is nil")
		}
		id := normalize(p.Identifier())
		if id == "" {
			return nil, fmt.Errorf("the format provider %T has an empty identifier", p)
		}
		r.providers[id] = p
		claims[id] = append(claims[id], fmt.Sprintf("%T (%q)", p, p.Identifier()))
	}
	for _, id := range slices.Sorted(maps.Keys(claims)) {
		if names := claims[id]; len(names) > 1 {
			slices.Sort(names)
			return nil, fmt.Errorf("%w, %q: %s", ErrDuplicateProvider, id, strings.Join(names, " and "))
		}
	}
	return r, nil
}

// Reader returns what opens files of the format, for a table with these options.
func (r *Registry) Reader(format string, options map[string]string) (ReaderFactory, error) {
	return resolve(r, format, options, optionReadProvider, Provider.Reader)
}

// Writer returns what starts files of the format, for a table with these options.
func (r *Registry) Writer(format string, options map[string]string) (WriterFactory, error) {
	return resolve(r, format, options, optionWriteProvider, Provider.Writer)
}

// Validator returns what checks a table of the format with these options.
func (r *Registry) Validator(format string, options map[string]string) (Validator, error) {
	return resolve(r, format, options, optionValidationProvider, Provider.Validator)
}

func resolve[F ReaderFactory | WriterFactory | Validator](
	r *Registry, format string, options map[string]string, key string, supply func(Provider, string) F,
) (F, error) {
	format = normalize(format)
	selected, err := r.selected(options, key)
	if err != nil {
		return nil, err
	}
	for _, p := range [...]Provider{selected, r.builtin} {
		if f := supply(p, format); f != nil {
			return f, nil
		}
	}
	return nil, fmt.Errorf("%w %q: it is not built in, and %s selects no provider that has it", ErrUnknownFormat, format, key)
}

func (r *Registry) selected(options map[string]string, key string) (Provider, error) {
	for _, key := range [...]string{key, optionProvider} {
		id := normalize(options[key])
		if id == "" {
			continue
		}
		if p, ok := r.providers[id]; ok {
			return p, nil
		}
		known := strings.Join(slices.Sorted(maps.Keys(r.providers)), ", ")
		return nil, fmt.Errorf("%w %q in %s; the known ones are: %s", ErrUnknownProvider, options[key], key, known)
	}
	return r.builtin, nil
}

func normalize(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
