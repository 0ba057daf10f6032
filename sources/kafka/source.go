package kafka

import (
	"errors"

	"ingestd/sources"
)

func newSource(opts Options) (sources.Source, error) {
	if err := opts.withDefaults().validate(); err != nil {
		return nil, err
	}
	return nil, errors.ErrUnsupported
}
