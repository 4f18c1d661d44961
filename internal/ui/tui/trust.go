package tui

import (
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/ui/commands"
	"github.com/belay/belay/internal/ui/tui/style"
)

// askTrust asks about a project's settings, before any agent has read them.
func (u *ui) askTrust(settings *config.Settings) {
	const why = "They allow or run things, so they are held back until you trust them. " +
		"The project's deny and ask rules apply either way."
	trust := func() {
		u.report(config.Trust(u.Home.Dir, settings))
		u.openFirstSession()
	}
	listHeld := func(width int) (lines []string) {
		for _, held := range settings.Held {
			what := style.Cyan.Of(u.transcript.exactLine(held.What))
			source := style.Faint.Of(u.transcript.exactLine(commands.ShortPath(u.Dir, held.Source)))
			lines = append(lines, style.Break(what+"  "+source, width-4)...)
		}
		return gutter(lines)
	}
	u.showMenu(&menu{
		kind:  questionMenu,
		title: "Trust this project's settings?",
		facts: []fact{{text: why}},
		body:  listHeld,
		choices: []choice{
			{label: "No, go on without them", do: u.openFirstSession},
			{label: "Yes, until the files change", do: trust},
		},
		no:     0,
		yes:    1,
		cancel: u.leave,
	})
}
