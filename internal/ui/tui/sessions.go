package tui

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/ui/tui/editor"
	"github.com/belay/belay/internal/ui/tui/style"
	"github.com/belay/belay/internal/version"
	"github.com/belay/belay/session"
)

// What a resumed session shows of its past, and how many sessions /resume offers.
const (
	recentTurns   = 3
	recentEntries = 300
	maxSessions   = 50
)

// start runs once the terminal's size is known. The editor is up before the agent is.
func (u *ui) start() {
	u.banner() // a print also paints at once, without waiting for a frame
	if u.Prompt != "" {
		u.later = append(u.later, message{u.Prompt, u.Prompt})
	}
	u.begin("Starting", func(context.Context) step {
		history, unread := editor.OpenHistory(filepath.Join(u.Home.Dir, "history", session.Hash([]byte(u.Dir))[:16]+".jsonl"))
		settings, err := u.Settings()
		return func() {
			u.history = history
			if u.report(unread); err == nil && len(settings.Held) > 0 {
				u.askTrust(settings)
			} else {
				u.open(u.Options) // which reports settings that cannot be read
			}
		}
	})
}

// open makes an agent and, once that has worked, closes the one before it.
func (u *ui) open(options belay.Options) {
	before, home := u.agent, u.Home
	u.begin("Opening the session", func(context.Context) step {
		agent, err := belay.New(options)
		if err != nil {
			return func() {
				if before != nil {
					u.transcript.fail(err)
					return
				}
				u.failure = StartError{err}
				u.leave()
			}
		}
		if before != nil {
			err = before.Close()
		}
		status := agent.Status()
		past, unread := recent(home, status)
		return func() {
			u.agent, u.status, u.leftMode = agent, status, ""
			u.Options.Record = "" // a later session must not overwrite the cassette
			u.firstProvider = cmp.Or(u.firstProvider, providerOf(status.Model.Name))
			u.transcript = newTranscript(&u.screen, home.Blobs)
			u.transcript.redact = agent.Redact
			if before != nil && len(past) == 0 {
				u.transcript.note("This is a new session. /resume goes back to the last.")
			}
			u.greet(past)
			u.report(err)
			u.report(unread)
			agent.Subscribe(func(event belay.Event) { u.send(event) })
			u.begin("Starting", func(ctx context.Context) step {
				ctx, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				skills := agent.Commands(ctx)
				return func() { u.skills = skills }
			})
		}
	})
}

// recent returns the end of a session's current branch.
func recent(home *store.Home, status belay.Status) (entries []session.Entry, err error) {
	if status.Head == "" {
		return nil, nil
	}
	log, err := home.Read(status.SessionFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	branch := log.Branch(log.Leaf())
	start := slices.IndexFunc(branch, func(ref session.Ref) bool { return ref.Turn > branch[len(branch)-1].Turn-recentTurns })
	for entry, err := range log.Entries(branch[max(start, len(branch)-recentEntries, 0):]) {
		if err != nil {
			return entries, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (u *ui) banner() {
	t := u.transcript
	name := style.Cyan.Of(style.Bold.Of("belay"))
	if release := version.String(); !strings.ContainsAny(release, " -") { // not a build from between releases
		name += " " + style.Faint.Of(release)
	}
	t.paragraph(style.Fit(name+"  "+t.line(tilde(u.Dir)), u.columns()))
}

func (u *ui) greet(past []session.Entry) {
	t := u.transcript
	if len(past) > 0 {
		t.note("Resumed %s, at turn %d. /log has all of it.", u.status.SessionID, past[len(past)-1].Turn)
	}
	for _, entry := range past {
		if entry.Type == session.TypePrompt && entry.Agent == "" {
			t.endTurn()
			t.prompt(store.Prompt(entry))
		} else if entry.Type != session.TypeNotice {
			t.observe(belay.EntryEvent{Entry: entry})
		}
	}
	t.endTurn()
	t.calls = nil
	if u.status.DryRun {
		t.note("This is a dry run: changes stay apart until /apply.")
	}
	for _, notice := range u.status.Notices {
		t.warn(notice)
	}
}

func tilde(path string) string {
	if home := store.UserHome(os.Getenv); home != "" && strings.HasPrefix(path+string(filepath.Separator), home+string(filepath.Separator)) {
		return "~" + path[len(home):]
	}
	return path
}

// short writes a path from the launch directory or from home.
func (u *ui) short(path string) string {
	return tilde(strings.TrimPrefix(path, u.Dir+string(filepath.Separator)))
}

// farewell says how to come back, once the interface is gone.
func (u *ui) farewell() {
	status := u.agent.Status()
	if status.Head == "" {
		return
	}
	fmt.Println(style.Faint.Of("To go on with this session: belay -r " + status.SessionID))
	if status.DryRun {
		fmt.Println("This was a dry run: `belay apply` lands what still waits, `belay discard` drops it.")
	}
}

// clear starts a session with the model and the controls of this one.
func (u *ui) clear(string) {
	options := u.Options
	if providerOf(u.status.Model.Name) != u.firstProvider {
		options.BaseURL = "" // it was given for another provider
	}
	options.Resume, options.Continue, options.DryRun = "", false, u.status.DryRun
	options.Model, options.Mode = u.status.Model.Name, u.status.Mode
	u.open(options)
}

func (u *ui) resume(id string) {
	if id != "" {
		options := u.Options
		options.Resume, options.Continue, options.DryRun, options.Mode = id, false, false, u.status.Mode
		u.open(options)
		return
	}
	current := u.status.SessionID
	u.begin("Reading", func(context.Context) step {
		stored, err := u.Home.List(u.Dir)
		var found []store.Summary
		for _, s := range stored[:min(len(stored), maxSessions)] {
			// `belay sessions` says what is wrong with one that cannot be read.
			if summaries, _ := u.Home.Summarise(s, false); len(summaries) > 0 && s.ID != current && !summaries[0].Exec && summaries[0].Prompt != "" {
				found = append(found, summaries[0])
			}
		}
		return func() {
			if u.report(err); len(found) == 0 {
				u.transcript.note("There is no other session in this directory.")
				return
			}
			m := &menu{title: "Resume which session?", kind: searchMenu}
			for _, s := range found {
				hint := s.Updated.Local().Format("Jan 2 15:04") + " · " + plain.Count(s.Turns, "turn")
				m.choices = append(m.choices, choice{label: u.transcript.line(s.Prompt), hint: hint, do: func() { u.resume(s.ID) }})
			}
			u.showMenu(m)
		}
	})
}
