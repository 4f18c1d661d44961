package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// past is a stored session, open for reading.
type past struct {
	*session.Log
	home *store.Home
	id   string
	dir  string // its workspace
}

// sessionCommand makes a command that takes an optional SESSION.
func (a *app) sessionCommand(name, short string, run func(past) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " [SESSION]", Short: short, Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			home, dir, err := place()
			if err != nil {
				return err
			}
			stored, err := home.Find(dir, strings.Join(args, ""))
			if errors.Is(err, store.ErrNoSession) && len(args) == 0 {
				return cmp.Or(nearby(home, dir, name), err)
			} else if err != nil {
				return err
			}
			log, err := home.Read(stored.Path)
			if err != nil {
				return err
			}
			defer log.Close()
			if stored.Path != home.Path(dir, stored.ID) {
				dir = log.Header.Dir
			}
			return run(past{log, home, stored.ID, dir})
		},
	}
}

// nearby points to the latest session above or below dir, if there is one. It is
// never taken unasked: a session in the home directory is above every project.
func nearby(home *store.Home, dir, command string) error {
	all, _ := home.List("") // the caller has an error to give
	for _, stored := range all {
		if header, err := session.ReadHeader(stored.Path); err == nil && history.Related(dir, header.Dir) {
			return usage(fmt.Errorf("there is no session in this directory. The latest nearby is %s, in %s\nRun `belay %s %[1]s`, or go there", stored.ID, header.Dir, command))
		}
	}
	return nil
}

// settings returns those that the session's last turn began with. An apply's own come later.
func (p past) settings() session.Settings {
	prompted := len(session.Only(p.Refs, session.TypePrompt)) == 0
	for _, ref := range slices.Backward(p.Refs) {
		if prompted = prompted || ref.Type == session.TypePrompt; !prompted || ref.Type != session.TypeSettings {
			continue
		}
		if entry, err := p.Entry(ref); err == nil {
			return *entry.Settings
		}
	}
	return session.Settings{}
}

// resumed turns options into those that take the session over.
func (p past) resumed(options belay.Options) belay.Options {
	options.Dir, options.Resume, options.Continue, options.DryRun = p.dir, p.id, false, p.Header.DryRun
	for _, root := range p.settings().Roots {
		if _, err := os.Stat(root); err == nil && !store.Imported(p.Path) {
			options.AddDirs = append(options.AddDirs, root)
		}
	}
	return options
}

// idle is for an agent that makes no call, and so needs no sandbox and no settings.
var idle = belay.Options{Sandbox: "off"}

// takeOver resumes the session with no model, which mends what a crash left open.
func (a *app) takeOver(p past, options belay.Options, use func(*belay.Agent) error) error {
	agent, err := a.open(p.resumed(options))
	if err != nil {
		return err
	}
	return errors.Join(use(agent), agent.Close())
}

// story reads the session, once a killed command's changes are on the record.
func (a *app) story(p past, read func(*session.Log) *history.History) *history.History {
	if history.Interrupted(p.Log) {
		if err := a.takeOver(p, idle, func(*belay.Agent) error { return p.Refresh() }); err != nil {
			a.notice("what an interrupted command changed is left out: " + err.Error())
		}
	}
	h := read(p.Log)
	for _, damage := range p.Damage {
		a.notice(damage.String() + "; what it held is left out")
	}
	for _, err := range h.Unread {
		a.notice(err.Error())
	}
	return h
}

func (a *app) printer() history.Printer { return history.Printer{W: a.stdout, Redact: redactor()} }

// counted checks that the flags, where given, count from 1.
func counted(command *cobra.Command, names ...string) error {
	for _, name := range names {
		if n, _ := command.Flags().GetInt(name); n < 1 && command.Flags().Changed(name) {
			return usage(fmt.Errorf("--%s counts from 1; `belay log` shows the numbers", name))
		}
	}
	return nil
}

// flagRules returns the rules with one of the actions that a session had from flags or a host.
func flagRules(settings session.Settings, actions ...policy.Action) (rules []policy.Rule) {
	for _, was := range settings.Rules {
		rule, err := policy.ParseRule(was.Rule, policy.Action(was.Action))
		if rule.Source = was.Source; err == nil && slices.Contains(actions, rule.Action) && fromFlag(rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}

func fromFlag(rule policy.Rule) bool { return rule.Source == "flag" || rule.Source == "SDK" }
