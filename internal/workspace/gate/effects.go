package gate

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/internal/workspace/internal/runner"
	"github.com/belay/belay/policy"
)

// reach is an intent with its paths resolved and its command line understood.
type reach struct {
	Intent
	effects []policy.Effect
	line    shell.Analysis // empty unless there is a Command
	dir     string         // where the command starts
}

func (c *call) resolve(intent Intent) (reach, error) {
	r := reach{Intent: intent}
	for i, name := range slices.Concat(intent.Reads, intent.Writes) {
		effect := policy.Effect{Kind: policy.Read}
		if i >= len(intent.Reads) {
			effect.Kind = policy.Write
		}
		var err error
		if effect.Path, effect.Target, err = c.locate(name); err != nil {
			return r, err
		}
		r.effects = append(r.effects, effect)
	}
	for _, path := range intent.replaces {
		r.effects = append(r.effects, policy.Effect{Kind: policy.Write, Path: path, Target: path})
	}
	if intent.URL != "" {
		address, err := url.Parse(intent.URL)
		if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
			return r, fmt.Errorf("%q is not an http or https URL.", intent.URL)
		}
		r.effects = append(r.effects, policy.Effect{Kind: policy.Host, Host: address.Hostname()})
	}
	if intent.Command != "" {
		if err := c.resolveCommand(&r); err != nil {
			return r, err
		}
	}
	return r, nil
}

// locate returns a name's absolute path, and that path with links resolved as the call will see them.
func (g *Gate) locate(name string) (path, target string, err error) {
	if strings.ContainsRune(name, 0) {
		return "", "", errors.New("A path cannot hold a NUL character.")
	}
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = g.cfg.UserHome + name[1:]
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(g.cfg.Dir, name)
	}
	path = filepath.Clean(name)
	if view := g.runner.View(); view != nil {
		target, err = view.Resolve(path)
		return path, target, err
	}
	return path, shell.Resolve(path), nil
}

func (c *call) resolveCommand(r *reach) (err error) {
	if strings.ContainsRune(r.Command, 0) {
		return errors.New("A command cannot hold a NUL character.")
	}
	if r.dir, err = c.caller.workingDir(); err != nil {
		return err
	}
	r.line = shell.Analyze(r.Command, shell.Env{Dir: r.dir, Home: c.cfg.UserHome})
	view := c.runner.View()
	for _, effect := range r.line.Effects {
		if view == nil || effect.Path == "" || strings.Contains(effect.Path, shell.RunTime) {
			continue
		}
		// The analysis saw the real tree, and a dry run may have made links of its own.
		if target, err := view.Resolve(effect.Path); err == nil && target != effect.Target {
			effect.Target = target
			r.line.Effects = append(r.line.Effects, effect)
		}
	}
	return nil
}

// command is how the runner is to run a reach's command line.
func (c *call) command(r reach, readOnly bool) runner.Command {
	return runner.Command{
		Call: c.entry.Number, Line: r.Command, Dir: r.dir, Background: r.Background,
		Unconfined: (r.Escalate || c.listedUnconfined(r)) && !readOnly, ReadOnly: readOnly,
		GitOnly: r.line.GitOnly, Sudo: r.line.Sudo || r.Escalate,
	}
}

// listedUnconfined reports whether [sandbox] unconfined lists every command of a line, as strictly
// as an allow rule would. A redirection into a file rules that out: the write is the shell's own.
func (g *Gate) listedUnconfined(r reach) bool {
	var listed policy.Config
	for _, pattern := range g.cfg.Settings.Sandbox.Unconfined {
		if pattern != "" {
			listed.Rules = append(listed.Rules, policy.Rule{Tool: "Bash", Specifier: pattern, Action: policy.Allow})
		}
	}
	if len(listed.Rules) == 0 || slices.ContainsFunc(r.line.Effects, func(e shell.Effect) bool { return e.Kind == shell.Write && e.Via == shell.Redirect }) {
		return false
	}
	rules, err := policy.New(listed)
	if err != nil {
		return false
	}
	_, covered := rules.Winner(policy.Call{Tool: "bash", Line: &r.line})
	return covered
}

// display writes a path as people and the model know it.
func (g *Gate) display(path string) string {
	if rel, err := filepath.Rel(g.cfg.Dir, path); err == nil && filepath.IsLocal(rel) {
		return filepath.ToSlash(rel)
	}
	return path
}
