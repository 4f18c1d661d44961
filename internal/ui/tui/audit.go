package tui

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/internal/ui/tui/style"
)

// read gives the session's story to use, off the loop.
func (u *ui) read(use func(*history.History) step) {
	status := u.status
	if status.Head == "" {
		u.transcript.note("Nothing has happened in this session yet.")
		return
	}
	u.begin("Reading", func(context.Context) step {
		log, err := u.Home.Read(status.SessionFile)
		if err != nil {
			return func() { u.report(err) }
		}
		defer log.Close()
		return use(history.Read(log))
	})
}

// written returns a step that prints what write writes.
func (u *ui) written(redact func(string) string, write func(history.Printer) error) step {
	var text strings.Builder
	err := write(history.Printer{W: &text, Redact: redact})
	return func() {
		if text.Len() > 0 {
			u.transcript.paragraph(u.indented(text.String(), u.columns())...)
		}
		u.report(err)
	}
}

// indented wraps each line of a report below its own start.
func (u *ui) indented(text string, width int) (lines []string) {
	for line := range strings.SplitSeq(strings.TrimRight(u.transcript.clean(text), "\n"), "\n") {
		rest := strings.TrimLeft(line, " ")
		indent := "  " + line[:min(len(line)-len(rest), width/2)]
		if style.Width(indent+rest) <= width {
			lines = append(lines, indent+rest)
		} else {
			lines = append(lines, style.Hang(indent, indent+"  ", style.Wrap(rest, width-len(indent)-2))...)
		}
	}
	return lines
}

func (u *ui) log(string) {
	redact := u.agent.Redact
	u.read(func(h *history.History) step {
		return u.written(redact, func(p history.Printer) error { return p.Log(h, history.Filter{}) })
	})
}

func (u *ui) cost(string) {
	redact := u.agent.Redact
	u.read(func(h *history.History) step {
		return u.written(redact, func(p history.Printer) error { return p.Costs(h.Costs()) })
	})
}

func (u *ui) blame(name string) {
	if name = strings.Trim(strings.TrimPrefix(name, "@"), `"`); name == "" {
		u.transcript.fail(errors.New("name a file: /blame FILE"))
		return
	}
	redact := u.agent.Redact
	u.begin("Reading", func(context.Context) step {
		return u.written(redact, func(p history.Printer) error {
			blamed, unread, err := history.Blame(u.Home, u.Dir, shell.Resolve(u.absolute(name)))
			if err != nil {
				return err
			}
			return errors.Join(append(unread, p.Blame(blamed))...)
		})
	})
}

// turnNumber reads a command's argument, which may be left out.
func (u *ui) turnNumber(args string) (turn int, ok bool) {
	turn, err := strconv.Atoi(args)
	if args != "" && (err != nil || turn < 1) {
		u.transcript.fail(fmt.Errorf("%q is not the number of a turn; /log shows them", args))
		return 0, false
	}
	return turn, true
}

func (u *ui) diff(args string) {
	agent := u.agent
	if turn, ok := u.turnNumber(args); ok {
		u.begin("Reading", func(context.Context) step {
			patch, err := agent.Diff(turn)
			return func() {
				if u.report(err); patch != "" {
					u.transcript.paragraph(style.Diff(u.transcript.clean(patch), u.columns())...)
				} else if err == nil {
					u.transcript.note("No file was changed.")
				}
			}
		})
	}
}
