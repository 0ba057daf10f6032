package route

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ingestd/fileio/internal/object"
)

var targetName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// Parse reads a table's merged options. A catalog may know words that we do not, so nothing is an
// error: what cannot be understood leaves requests at origin, and adds a warning.
func Parse(options map[string]string, dataPrefixes []string) *Rules {
	get := func(key string) string { return strings.TrimSpace(options[key]) }
	r := &Rules{origin: get("io-cache.origin.endpoint"), prefixes: dataPrefixes, whitelist: allTypes, targets: map[Type]*Target{}}
	if !strings.EqualFold(get("io-cache.enabled"), "true") {
		r.Off = "io-cache.enabled is not true"
		return r
	}
	r.table, _ = object.Split(get("io-cache.table-location"))
	r.parsePolicy(get("io-cache.policy"))
	targets := r.parseTargets(options)
	switch {
	case get("dlf.oss-endpoint") != "":
		r.Off = "dlf.oss-endpoint is set"
	case get("fs.jindocache.namespace.rpc.address") != "":
		r.Off = "JindoCache is configured"
	case len(targets) == 0:
		r.Off = "no target is declared"
	case !r.read && !r.status:
		r.Off = "io-cache.policy has neither read nor meta"
	}
	if r.Off != "" {
		r.warn("io-cache.enabled is true, but nothing is routed: %s", r.Off)
		return r
	}
	if list, ok := options["io-cache.whitelist"]; ok {
		r.whitelist = r.parseTypes("io-cache.whitelist", list)
	}
	if routes := get("io-cache.routes"); routes != "" {
		r.parseRoutes(routes, targets)
	} else if i := slices.IndexFunc(targets, func(t *Target) bool { return t.Endpoint != "" }); i >= 0 {
		for _, kind := range allTypes {
			r.targets[kind] = targets[i]
		}
	}
	r.warnOfIdle(targets)
	return r
}

func (r *Rules) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func words(list string) []string {
	var out []string
	for word := range strings.SplitSeq(strings.ToLower(list), ",") {
		if word = strings.TrimSpace(word); word != "" {
			out = append(out, word)
		}
	}
	return out
}

func (r *Rules) parsePolicy(list string) {
	policy := words(list)
	if slices.Contains(policy, "none") {
		return
	}
	for _, word := range policy {
		switch word {
		case "read":
			r.read = true
		case "meta":
			r.status = true
		default:
			r.warn("io-cache.policy: %q is ignored; only read and meta are routed", word)
		}
	}
}

func (r *Rules) parseTargets(options map[string]string) []*Target {
	target := func(name, endpoint string) *Target {
		prefix := "io-cache.target." + name + "."
		return &Target{
			Name: name, Endpoint: strings.TrimSpace(endpoint), Region: strings.TrimSpace(options[prefix+"region"]),
			PathStyle: strings.EqualFold(strings.TrimSpace(options[prefix+"path-style-access"]), "true"),
		}
	}
	list, listed := options["io-cache.targets"]
	if endpoint, ok := options["io-cache.endpoint"]; ok && !listed {
		return []*Target{target("default", endpoint)}
	}
	var targets []*Target
	for _, name := range words(list) {
		if !targetName.MatchString(name) {
			r.warn("io-cache.targets: %q is ignored; a name is a letter, then letters, digits and hyphens", name)
		} else if find(targets, name) == nil {
			targets = append(targets, target(name, options["io-cache.target."+name+".endpoint"]))
		}
	}
	return targets
}

func find(targets []*Target, name string) *Target {
	for _, t := range targets {
		if t.Name == name {
			return t
		}
	}
	return nil
}

func (r *Rules) parseTypes(option, list string) []Type {
	var types []Type
	for _, word := range words(list) {
		switch {
		case word == "*":
			types = append(types, allTypes...)
		case slices.Contains(allTypes, Type(word)):
			types = append(types, Type(word))
		default:
			r.warn("%s: %q is not one of the file types %v", option, word, allTypes)
		}
	}
	return types
}

func (r *Rules) parseRoutes(routes string, targets []*Target) {
	for rule := range strings.SplitSeq(routes, ";") {
		if rule = strings.TrimSpace(rule); rule == "" {
			continue
		}
		list, name, _ := strings.Cut(rule, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		types := r.parseTypes("io-cache.routes", list)
		if len(types) == 0 || !targetName.MatchString(name) {
			r.warn("io-cache.routes: %q can never match; a rule is type,type=target", rule)
			continue
		}
		target := find(targets, name)
		if target == nil || target.Endpoint == "" {
			r.warn("io-cache.routes: %q leads to origin, as no target %s has an endpoint", rule, name)
			target = nil
		}
		r.addRule(rule, types, target)
	}
}

func (r *Rules) addRule(rule string, types []Type, target *Target) {
	var dead []string
	for _, kind := range types {
		if _, taken := r.targets[kind]; taken {
			dead = append(dead, fmt.Sprintf("%s, which an earlier rule takes", kind))
			continue
		}
		r.targets[kind] = target
		if !slices.Contains(r.whitelist, kind) {
			dead = append(dead, fmt.Sprintf("%s, which io-cache.whitelist leaves out", kind))
		}
	}
	// A rule for * is meant to take what is left.
	if len(dead) == len(types) || len(dead) > 0 && !strings.Contains(rule, "*") {
		r.warn("io-cache.routes: %q can never match %s", rule, strings.Join(dead, "; nor "))
	}
}

func (r *Rules) warnOfIdle(targets []*Target) {
	for _, t := range targets {
		if t.Endpoint == "" {
			r.warn("cache target %s has no endpoint", t.Name)
		} else if !slices.ContainsFunc(r.whitelist, func(kind Type) bool { return r.targets[kind] == t }) {
			r.warn("no kind of file goes to cache target %s", t.Name)
		}
	}
}
