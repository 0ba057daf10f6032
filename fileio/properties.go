package fileio

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// spellings maps what follows a backend's prefix, in lower case with no punctuation, to our name for it.
var spellings = map[string]map[string]string{
	"s3": {
		"endpoint": "endpoint", "region": "region", "endpointregion": "region",
		"accesskey": "access-key", "accesskeyid": "access-key",
		"secretkey": "secret-key", "accesskeysecret": "secret-key", "secretaccesskey": "secret-key",
		"sessiontoken": "session-token", "securitytoken": "session-token",
		"pathstyleaccess": "path-style-access", "connectionsslenabled": "connection.ssl.enabled",
		"connectiontimeout": "connection.timeout", "multipartsize": "multipart.size",
		"multipartthreshold": "multipart.threshold", "fastuploadactiveblocks": "fast.upload.active.blocks",
		"encryptionalgorithm": "encryption.algorithm", "serversideencryptionalgorithm": "encryption.algorithm",
		"encryptionkey": "encryption.key", "serversideencryptionkey": "encryption.key",
	},
	"oss": {
		"endpoint": "endpoint", "region": "region",
		"accesskeyid": "access-key", "accesskeysecret": "secret-key", "securitytoken": "session-token",
		"sldenabled": "path-style-access", "connectionsecureenabled": "connection.ssl.enabled",
		"connectiontimeout": "connection.timeout", "multipartuploadsize": "multipart.size",
		"multipartuploadthreshold": "multipart.threshold", "uploadactiveblocks": "fast.upload.active.blocks",
		"serversideencryption": "encryption.algorithm", "serversideencryptionalgorithm": "encryption.algorithm",
		"serversideencryptionkeyid": "encryption.key",
	},
}

var punctuation = strings.NewReplacer(".", "", "-", "", "_", "")

// backendOption returns the scheme that key configures, if any, and our name for it, if we know it.
func backendOption(key string) (scheme, name string) {
	for _, p := range [][2]string{{"s3.", "s3"}, {"s3a.", "s3"}, {"fs.s3.", "s3"}, {"fs.s3a.", "s3"}, {"fs.oss.", "oss"}} {
		if rest, ok := strings.CutPrefix(key, p[0]); ok {
			return p[1], spellings[p[1]][strings.ToLower(punctuation.Replace(rest))]
		}
	}
	return "", ""
}

// property is a value, and its key as the user spelt it.
type property struct{ key, value string }

// properties are options merged from several layers.
type properties struct {
	backends map[string]map[string]property // by scheme and our name
	others   map[string]string
	ignored  []string // keys of backends that we do not know
}

// overlay adds a layer that wins over those before it, however each spells an option.
func (p *properties) overlay(layer map[string]string) error {
	if p.others == nil {
		p.backends, p.others = map[string]map[string]property{"s3": {}, "oss": {}}, map[string]string{}
	}
	found := map[string]map[string]property{"s3": {}, "oss": {}}
	for _, key := range slices.Sorted(maps.Keys(layer)) {
		value := strings.TrimSpace(layer[key])
		switch scheme, name := backendOption(key); {
		case scheme == "":
			p.others[key] = value
		case name == "":
			p.ignored = append(p.ignored, key)
		case value != "":
			if twin, ok := found[scheme][name]; ok && twin.value != value {
				return fmt.Errorf("options %s and %s are the same setting, with different values; keep one", twin.key, key)
			}
			found[scheme][name] = property{key, value}
		}
	}
	for scheme, options := range found {
		if _, ok := options["access-key"]; ok {
			delete(p.backends[scheme], "session-token") // it belongs to the key that is replaced
		}
		maps.Copy(p.backends[scheme], options)
	}
	return nil
}

// merge lays a token, which may be nil, over the layers of catalog options.
func merge(catalog []map[string]string, token map[string]string) (properties, error) {
	var p properties
	for _, layer := range catalog {
		if err := p.overlay(layer); err != nil {
			return p, err
		}
	}
	// These two of the catalog's beat the token.
	last := map[string]string{"fs.oss.endpoint": p.others["dlf.oss-endpoint"]}
	if enabled, ok := p.others["io-cache.enabled"]; ok {
		last["io-cache.enabled"] = enabled
	}
	if err := p.overlay(token); err != nil {
		return p, fmt.Errorf("table token: %w", err)
	}
	return p, p.overlay(last)
}
