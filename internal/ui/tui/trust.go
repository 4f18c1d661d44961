package tui

import (
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/ui/tui/style"
)

// askTrust asks about a project's settings, before any agent has read them.
func (u *ui) askTrust(settings *config.Settings) {
	open := func() { u.open(u.Options) }
	u.showMenu(&menu{
		title: "Trust this project's settings?", kind: questionMenu, cancel: u.leave, no: 0, yes: 1,
		facts: []fact{{text: "They allow or run things, so they are held back until you trust them. The project's deny and ask rules apply either way."}},
		body: func(width int) (lines []string) {
			for _, held := range settings.Held {
				lines = append(lines, style.Break(style.Cyan.Of(u.exactLine(held.What))+"  "+style.Faint.Of(u.exactLine(u.short(held.Source))), width-4)...)
			}
			return gutter(lines)
		},
		choices: []choice{
			{label: "No, go on without them", do: open},
			{label: "Yes, until the files change", do: func() {
				if err := config.Trust(u.Home.Dir, settings); err != nil {
					u.transcript.fail(err)
				}
				open()
			}},
		},
	})
}
