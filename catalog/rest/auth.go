package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// signable is a request as it is sent.
type signable struct {
	method string
	path   string // encoded, from /v1 on
	query  url.Values
	body   []byte
}

// authenticator adds credentials to each attempt of a request.
type authenticator interface {
	sign(ctx context.Context, call signable, header http.Header) error
}

// newAuthenticator takes the provider from the options that are given, unless one is named.
func newAuthenticator(properties map[string]string) (authenticator, error) {
	provider := "bear"
	if properties["dlf.access-key-id"]+properties["dlf.token-path"]+properties["dlf.token-loader"] != "" && properties["token"] == "" {
		provider = "dlf"
	}
	switch provider = strings.ToLower(cmp.Or(properties["token.provider"], provider)); provider {
	case "bear", "bearer":
		token := strings.TrimSpace(properties["token"])
		if strings.ContainsFunc(token, unicode.IsControl) {
			return nil, errors.New("the catalog's token holds a control character")
		}
		return bearer(token), nil
	case "dlf":
		return newDLF(properties)
	}
	return nil, fmt.Errorf("token.provider is %q; use bear or dlf", provider)
}

type bearer string

func (b bearer) sign(_ context.Context, _ signable, header http.Header) error {
	if b != "" {
		header.Set("Authorization", "Bearer "+string(b))
	}
	return nil
}

// formEncode spells text as Java's URLEncoder does, which signatures depend on.
func formEncode(text string) string {
	return strings.NewReplacer("~", "%7E", "%2A", "*").Replace(url.QueryEscape(text))
}

// encodeQuery joins the parameters in the order of their names.
func encodeQuery(query url.Values, encode func(string) string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if value := query.Get(name); value != "" {
			name += "=" + encode(value)
		}
		parts = append(parts, name)
	}
	return strings.Join(parts, "&")
}
