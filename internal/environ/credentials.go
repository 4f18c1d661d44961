package environ

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// NamesCredential reports whether a variable's or a setting's name says that it holds a secret or a password.
func NamesCredential(name string) bool {
	upper := strings.ToUpper(name)
	inName := func(part string) bool { return strings.Contains(upper, part) }
	if namesSecret(name) || slices.ContainsFunc([]string{"PASSW", "PASSPHRASE", "CREDENTIAL", "ASKPASS"}, inName) {
		return true
	}
	if strings.Contains(strings.ReplaceAll(upper+"_", "AUTHOR_", ""), "AUTH") {
		return true
	}
	words := strings.FieldsFunc(upper, func(r rune) bool { return r == '_' || r == '-' || r == '.' })
	isWord := func(word string) bool { return slices.Contains(words, word) }
	shortForm := slices.ContainsFunc([]string{"PASS", "PWD", "PW", "PAT", "JWT", "COOKIE", "DSN", "WEBHOOK"}, isWord)
	return shortForm && upper != "PWD"
}

// signIn matches what signs in within a URL. A name alone does so only over HTTP, where it may be a token.
var signIn = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(https?://)[^/\s"'<>]+@|(://)[^/\s"'<>:@]*:[^/\s"'<>]*@`)
})

// passwordField matches one in a query or a connection string.
var passwordField = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|[?&;\s])[\w.-]*(password|pwd|token|secret|api_?key)=[^\s&;]`)
})

// WithoutSignIns removes the user and password from each URL in text.
func WithoutSignIns(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return signIn().ReplaceAllString(text, "$1$2")
}

// agentVariables lead to something that signs in for the user.
var agentVariables = []string{"SSH_AGENT_PID", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "KRB5CCNAME"}

// registryVariables stay without their password, or a tool would turn to the public registry.
var registryVariables = []string{"GOPROXY", "*_INDEX_URL", "*_INDEX", "*_REGISTRY", "*_REGISTRY_SERVER"}

// WithoutCredentials returns the entries of env that a fenced command may have, and the names of the others.
func WithoutCredentials(env []string) (kept, withheld []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		bare := WithoutSignIns(value)
		holdsPassword := strings.Contains(value, "=") && passwordField().MatchString(value)
		switch {
		case strings.HasPrefix(name, "GIT_CONFIG_") && name != "GIT_CONFIG_NOSYSTEM" && name != "GIT_CONFIG_GLOBAL":
			// These come as a set, and CI systems put their tokens there.
		case NamesCredential(name), matchesAny(agentVariables, name), holdsPassword:
			withheld = append(withheld, name)
		case bare == value, matchesAny(registryVariables, name):
			kept = append(kept, name+"="+bare)
		default:
			withheld = append(withheld, name)
		}
	}
	return kept, withheld
}
