// Package endpoint works out, from a model's name, where to send requests and with which key.
package endpoint

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/model"
)

// ErrNoKey is wrapped by the errors that say how to supply a key.
var ErrNoKey = errors.New("no API key")

// Named is an endpoint from the user's configuration.
type Named struct {
	// Provider is a built-in provider or preset.
	Provider string
	BaseURL  string
	// APIKeyEnv names the variable that holds the key. Without it, the provider's usual
	// key is used only if BaseURL is empty too.
	APIKeyEnv                   string
	Headers                     map[string]string
	Region, Project, APIVersion string
}

// Resolve returns the endpoint, the provider's own id and the full name of the model
// called name: "provider/model", a provider alone for its default model, a bare id from
// the catalogue, or empty for the default of whichever key is set.
func Resolve(
	name, baseURL string,
	named map[string]Named,
	getenv func(string) string,
) (e model.Endpoint, id, full string, err error) {
	env := environment(getenv)
	name, err = complete(strings.TrimSpace(name), baseURL, named, env)
	if err != nil {
		return e, "", "", err
	}
	prefix, id, _ := strings.Cut(name, "/")
	custom, isNamed := named[prefix]
	if !isNamed {
		prefix = strings.ToLower(prefix)
	}
	kind := cmp.Or(custom.Provider, prefix)
	s, known := find(kind)
	if !known {
		return e, "", "", fmt.Errorf("unknown provider %q: use PROVIDER/MODEL with one of %s",
			kind, strings.Join(append(Providers(), slices.Sorted(maps.Keys(named))...), ", "))
	}
	id = cmp.Or(id, s.defaultModel)
	if id == "" {
		return e, "", "", fmt.Errorf("%s has no default model: name one with -m %[1]s/MODEL", prefix)
	}
	e, err = s.endpoint(prefix, custom, baseURL, env)
	if err != nil {
		return model.Endpoint{}, "", "", err
	}
	return e, id, prefix + "/" + id, nil
}

// complete gives a name its provider.
func complete(name, baseURL string, named map[string]Named, env environment) (string, error) {
	_, isNamed := named[name]
	if _, isProvider := find(strings.ToLower(name)); isProvider || isNamed || strings.Contains(name, "/") {
		return name, nil
	}
	if baseURL != "" { // a guess could send one provider's key to another
		return "", fmt.Errorf(
			"--base-url needs the provider spelled out, as in -m openai-compatible/%s",
			cmp.Or(name, "MODEL"),
		)
	}
	for _, s := range services() {
		if name == "" && s.defaultModel != "" && !s.explicit && env.first(s.keys...) != "" {
			return s.name, nil
		}
		if _, listed := model.Lookup(s.name + "/" + name); listed {
			return s.name + "/" + name, nil
		}
	}
	if name != "" {
		return "", fmt.Errorf("unknown model %q: write it as PROVIDER/MODEL; `belay models` lists the known ones", name)
	}
	return "", fmt.Errorf(`%w is set. To get going, do one of these:
  export ANTHROPIC_API_KEY=...    (or OPENAI_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY)
  belay -m ollama/MODEL           (a local model, no key)
  belay -m openai-compatible/MODEL --base-url http://127.0.0.1:8080/v1
  belay demo                      (a scripted model, no key)`, ErrNoKey)
}

func (s service) endpoint(name string, custom Named, baseURL string, env environment) (model.Endpoint, error) {
	e := model.Endpoint{
		Provider: cmp.Or(s.kind, s.name), Headers: custom.Headers,
		BaseURL:    cmp.Or(baseURL, custom.BaseURL, env.first(s.urlVariable), s.baseURL),
		Region:     cmp.Or(custom.Region, env.first(s.regions...)),
		Project:    cmp.Or(custom.Project, env.first(s.projectVariable)),
		APIVersion: cmp.Or(custom.APIVersion, env.first(s.versionVariable)),
	}
	keys, required := s.keys, !s.keyOptional
	if custom.APIKeyEnv != "" {
		keys = []string{custom.APIKeyEnv}
		required = true
	} else if custom.BaseURL != "" {
		keys = nil
		required = false
	}
	e.APIKey = env.first(keys...)
	if e.APIKey == "" && required {
		return e, fmt.Errorf("%w for %s: export %s=..., or choose another model with -m", ErrNoKey, name, keys[0])
	}
	if e.BaseURL == "" {
		if s.needsURL {
			return e, fmt.Errorf("%s needs an address: pass --base-url URL%s", name, s.urlHint)
		}
		return e, nil
	}
	u, err := url.Parse(e.BaseURL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return e, fmt.Errorf("the base URL %q must start with http:// or https:// and name a host", e.BaseURL)
	}
	owner := ownerOf(u.Hostname())
	anotherVendorsHost := owner != "" && s.host != "" && owner != ownerOf(s.host)
	sendsUsualKey := custom.APIKeyEnv == "" && e.APIKey != ""
	if anotherVendorsHost && sendsUsualKey {
		return e, fmt.Errorf("refusing to send %s to %s, which is %s's: use -m %[3]s/MODEL", keys[0], u.Host, owner)
	}
	return e, nil
}

type environment func(string) string

// first returns the first of the variables that is set, without the space that pasting leaves.
func (env environment) first(names ...string) string {
	for _, name := range names {
		if name == "" {
			continue
		}
		if value := strings.TrimSpace(env(name)); value != "" {
			return value
		}
	}
	return ""
}
