package belay

import "github.com/belay/belay/internal/agent"

// Finding is one thing that works on this machine, or does not.
type Finding struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Diagnose tries what an agent with these options would rely on. It sends no request.
func Diagnose(options Options) []Finding {
	var findings []Finding
	for _, check := range agent.Diagnose(options.config()) {
		findings = append(findings, Finding(check))
	}
	return findings
}
