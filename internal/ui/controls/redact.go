package controls

import "github.com/belay/belay"

// Redactor hides the secrets that a run with these options would, for a view of
// stored sessions. Under broken settings it still knows those of the environment.
func Redactor(run belay.Options) func(string) string {
	for _, loadSettings := range []bool{true, false} {
		agent, err := belay.New(belay.Options{Dir: run.Dir, Home: run.Home, Canaries: run.Canaries, LoadSettings: loadSettings, Sandbox: "off"})
		if err == nil {
			_ = agent.Close() // it has opened nothing
			return agent.Redact
		}
	}
	return func(text string) string { return text }
}
