package setup

import (
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/environ"
	"github.com/belay/belay/internal/gate/guard"
	"github.com/belay/belay/internal/setup/endpoint"
)

// SearchKeyVariable holds the key of the web search service.
const SearchKeyVariable = "BRAVE_API_KEY"

// secrets is worked out on first use.
type secrets struct {
	once     sync.Once
	values   []string
	redactor *guard.Redactor
}

// Secrets returns what no call may carry out: the canaries, the keys that Belay
// itself uses, and the variables that are withheld from commands.
func (s *Setup) Secrets() []string { return s.findSecrets().values }

// Redactor hides the secrets in text.
func (s *Setup) Redactor() *guard.Redactor { return s.findSecrets().redactor }

func (s *Setup) findSecrets() *secrets {
	s.secrets.once.Do(func() {
		s.secrets.values = guard.Secrets(s.canaries(), s.likelySecrets())
		s.secrets.redactor = guard.NewRedactor(s.secrets.values)
	})
	return s.secrets
}

func (s *Setup) canaries() []string {
	canaries := slices.Clone(s.Settings.Guard.Canaries)
	for _, variable := range s.Environ {
		name, value, _ := strings.Cut(variable, "=")
		if slices.Contains(s.Settings.Guard.CanaryEnv, name) {
			canaries = append(canaries, value)
		}
	}
	return canaries
}

func (s *Setup) likelySecrets() []string {
	var values []string
	for _, name := range s.KeyVariables() {
		values = append(values, s.Getenv(name))
	}
	_, withheld := environ.Policy(s.Settings.Environment).Apply(s.Environ)
	for _, variable := range withheld {
		_, value, _ := strings.Cut(variable, "=")
		values = append(values, value)
	}
	return values
}

// KeyVariables are those that may hold the key of a service that Belay itself uses.
func (s *Setup) KeyVariables() []string {
	return append(endpoint.KeyVariables(s.Endpoints()), SearchKeyVariable)
}

// Endpoints returns the endpoints that the settings name.
func (s *Setup) Endpoints() map[string]endpoint.Named {
	named := map[string]endpoint.Named{}
	for name, configured := range s.Settings.Endpoints {
		named[name] = endpoint.Named(configured)
	}
	return named
}
