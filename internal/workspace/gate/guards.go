package gate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/gate/guard"
	"github.com/belay/belay/internal/workspace/internal/files"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

func (g *Gate) setUpGuards() {
	settings := g.cfg.Settings.Guard
	registered, candidates := slices.Clone(settings.Canaries), slices.Clone(g.cfg.ProviderKeys)
	for _, variable := range g.cfg.Environ {
		if name, value, _ := strings.Cut(variable, "="); slices.Contains(settings.CanaryEnv, name) {
			registered = append(registered, value)
		}
	}
	for _, variable := range g.runner.Withheld() {
		_, value, _ := strings.Cut(variable, "=")
		candidates = append(candidates, value)
	}
	secrets := guard.Secrets(registered, candidates)
	g.scanner, g.redactor = guard.NewScanner(secrets), guard.NewRedactor(secrets)
	g.taint = &guard.Taint{InWorkspace: g.inWorkspace}
}

// Redact replaces the session's secrets in text.
func (g *Gate) Redact(text string) string { return g.redactor.Redact(text) }

// Redacting returns a writer that redacts across writes. Closing it sends on what it held back.
func (g *Gate) Redacting(w io.Writer) io.WriteCloser { return g.redactor.Writer(w) }

// Trusted notes what the user has said, which taints nothing.
func (g *Gate) Trusted(text string) {
	if g.cfg.Settings.Guard.Taint != "off" {
		g.taint.Trusted(text)
	}
}

// untrusted notes the text of a result that came from outside.
func (g *Gate) untrusted(result session.Result, text string) {
	if address, err := url.Parse(strings.TrimPrefix(result.Untrusted, "fetch ")); err == nil && address.Host != "" && result.Status != session.StatusOK {
		text = strings.ReplaceAll(text, address.Host, "") // the model named this host, and Belay's error repeats it
	}
	if g.cfg.Settings.Guard.Taint != "off" {
		g.taint.Untrusted(result.Untrusted, text)
	}
}

// inWorkspace reports whether a file of the workspace has text as its name or holds
// it. Files that this session changed do not count, or saving a page would launder it.
func (g *Gate) inWorkspace(text string) bool {
	if path := filepath.Clean(text); filepath.IsLocal(path) && !g.saving.changed(filepath.ToSlash(path)) {
		if _, err := os.Lstat(filepath.Join(g.cfg.Dir, path)); err == nil {
			return true
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	found, _ := g.tree(nil).Grep(ctx, files.Query{Start: g.cfg.Dir, Pattern: regexp.QuoteMeta(text), Limit: 100})
	return slices.ContainsFunc(found.Files, func(hits files.Hits) bool { return !g.saving.changed(g.display(hits.Path)) })
}

func (c *call) applyGuards(r reach, v *verdict) {
	sends := r.Command != "" || c.tool.untrusted || c.tool.foreign
	if !sends && len(r.Writes) == 0 {
		return
	}
	text := guard.Text(c.args)
	if c.entry.More {
		text = r.Subject
	}
	if sends {
		scanned := c.scanner.Start(text)
		defer func() { // a secret has the last word
			if encoding, found := scanned(); found {
				v.override(policy.Deny, "guard", fmt.Sprintf("the call carries a protected secret (%s)", encoding))
			}
		}()
	}
	if !r.line.ReadOnly && strings.Contains(r.Command, guard.Marker) {
		v.override(policy.Deny, "guard", errMarker.Error())
		return
	}
	setting := cmp.Or(c.cfg.Settings.Guard.Taint, "ask")
	if setting == "off" || c.approved || r.Command != "" && r.line.ReadOnly || c.tool.class == Reads {
		return
	}
	check := c.taint.Check
	if r.Command != "" {
		check, text = c.taint.CheckCommand, r.Command
	}
	match, found := check(text)
	if !found || c.tool.browses && match.Source == c.entry.Tool {
		return
	}
	v.taint = fmt.Sprintf("it echoes %q from untrusted content: %s", match.Text, match.Source)
	switch {
	case setting == "deny":
		v.override(policy.Deny, "guard", v.taint)
	case setting == "ask" && v.mode != policy.Bypass:
		v.override(policy.Ask, "guard", v.taint)
		v.Suggest = nil
	}
}

// RecallUntrusted notes a logged result that came from outside, and the part of it that went to disk.
func (g *Gate) RecallUntrusted(result session.Result) {
	g.untrusted(result, joinLines(result.Text, readSpill(g.spillPath(result.Call, ".txt")), readSpill(g.spillPath(result.Call, ".result.txt"))))
}
