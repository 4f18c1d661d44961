package policy

import (
	"fmt"
	"strings"
)

// Mode says what happens to calls that no rule settles. Empty means [Default].
type Mode string

// The modes.
const (
	Default     Mode = "default"           // ask
	AcceptEdits Mode = "acceptEdits"       // allow edits inside the workspace
	Reversible  Mode = "reversible"        // allow edits and fenced commands; ask about what cannot be undone
	Plan        Mode = "plan"              // deny changes; allow read-only commands
	ReadOnly    Mode = "readOnly"          // deny changes and every command
	Auto        Mode = "auto"              // allow edits; a classifier decides the rest
	DontAsk     Mode = "dontAsk"           // deny instead of asking
	Bypass      Mode = "bypassPermissions" // allow whatever no deny or ask rule stops
)

// ParseMode reads a mode's name or alias, ignoring case, hyphens and underscores.
func ParseMode(name string) (Mode, error) {
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(strings.TrimSpace(name))) {
	case "default", "ask", "manual":
		return Default, nil
	case "acceptedits":
		return AcceptEdits, nil
	case "reversible":
		return Reversible, nil
	case "plan":
		return Plan, nil
	case "readonly":
		return ReadOnly, nil
	case "auto":
		return Auto, nil
	case "dontask":
		return DontAsk, nil
	case "bypasspermissions", "alwaysapprove", "yolo":
		return Bypass, nil
	}
	return "", fmt.Errorf("unknown permission mode %q: "+
		"use default, acceptEdits, reversible, plan, readOnly, auto, dontAsk or bypassPermissions", name)
}

// Action is what a rule or a decision says to do.
type Action string

// The actions.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

// Scope is where a rule comes from. Empty means [Session].
type Scope string

// The scopes, nearest first.
const (
	Session Scope = "session"
	Project Scope = "project"
	User    Scope = "user"
	Managed Scope = "managed"
)

// Precedence says which of several matching rules wins. Empty means [BySeverity].
type Precedence string

// The precedences.
const (
	BySeverity Precedence = "severity" // deny, then ask, then allow
	ByScope    Precedence = "scope"    // the nearer scope, then the more specific rule
)
