package tui

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/store"
)

// message is what the person sent.
type message struct {
	text string
	// typed is the text without its long pastes, in which an @ names no file.
	typed string
}

func (u *ui) submit() {
	m := message{strings.TrimSpace(u.editor.Expanded()), strings.TrimSpace(u.editor.Text())}
	switch m.text {
	case "", "!":
		return
	case "?":
		m = message{"/help", "/help"}
	}
	u.editor.Set("")
	u.lastKeptDraft = ""
	u.dispatch(m)
}

func (u *ui) sendWaiting() {
	for !u.busy() && !u.leaving && u.menu == nil && u.agent != nil && len(u.later) > 0 {
		next := u.later[0]
		u.later = u.later[1:]
		u.dispatch(next)
	}
}

func (u *ui) dispatch(m message) {
	if u.agent == nil {
		u.later = append(u.later, m)
		return
	}
	if err := u.history.Add(u.agent.Redact(m.text)); err != nil {
		u.hint = "The prompt history cannot be saved: " + u.transcript.line(err.Error())
	}
	command, shell := strings.CutPrefix(m.text, "!")
	switch {
	case strings.HasPrefix(m.typed, "/") && u.slash(m):
	case u.busy() && (!u.work.turn || u.work.ctx.Err() != nil):
		u.later = append(u.later, m)
	case shell && strings.HasPrefix(m.typed, "!"):
		u.callTools(ownCall("bash", "command", strings.TrimSpace(command)))
	case u.work.turn:
		u.steer(m)
	default:
		u.turn(m)
	}
}

func ownCall(tool, name, value string) belay.Call {
	args, _ := json.Marshal(map[string]string{name: value}) // strings always encode
	return belay.Call{Tool: tool, Args: args, Approved: true, Share: true}
}

func callAll(ctx context.Context, agent *belay.Agent, calls []belay.Call) error {
	for _, call := range calls {
		if _, err := agent.Call(ctx, call); err != nil {
			return err
		}
	}
	return nil
}

func (u *ui) callTools(calls ...belay.Call) {
	agent := u.agent
	u.begin("Running", func(ctx context.Context) step {
		err := callAll(ctx, agent, calls)
		return func() { u.report(err) }
	})
}

func (u *ui) absolute(path string) string {
	if rest, fromHome := strings.CutPrefix(path, "~/"); fromHome {
		return filepath.Join(store.UserHome(os.Getenv), rest)
	} else if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(u.Dir, path)
}

// mentions returns a call for each @path in text that exists.
func (u *ui) mentions(text string) (calls []belay.Call) {
	var seen []string
	for _, rest := range strings.Split(" "+strings.ReplaceAll(text, "\n", " "), " @")[1:] {
		word, _, _ := strings.Cut(rest, " ")
		if quoted, ok := strings.CutPrefix(rest, `"`); ok {
			word, _, _ = strings.Cut(quoted, `"`)
		}
		for _, path := range []string{word, strings.TrimRight(word, ".,;:!?)")} {
			info, err := os.Stat(u.absolute(path))
			if err != nil || path == "" || slices.Contains(seen, path) {
				continue
			}
			if seen = append(seen, path); info.IsDir() {
				calls = append(calls, ownCall("ls", "path", path))
			} else {
				calls = append(calls, ownCall("read", "path", path))
			}
			break
		}
	}
	return calls
}

func (u *ui) turn(m message) {
	agent, attached := u.agent, u.mentions(m.typed)
	u.transcript.prompt(m.typed)
	u.work.turn = true
	u.begin("Working", func(ctx context.Context) step {
		err := callAll(ctx, agent, attached)
		if err == nil {
			_, err = agent.Prompt(ctx, m.text)
		}
		return func() {
			u.work.turn = false
			u.transcript.endTurn()
			u.report(err)
			u.ring()
		}
	})
}

func (u *ui) steer(m message) {
	agent, attached := u.agent, u.mentions(m.typed)
	steer := func() {
		if agent.Steer(m.text) {
			u.transcript.steering = append(u.transcript.steering, m.text)
		} else {
			u.later = append(u.later, m)
		}
	}
	if len(attached) == 0 {
		steer()
		return
	}
	m.typed = strings.ReplaceAll(m.typed, " @", " ") // not to be read again if it starts a turn after all
	u.begin("Reading", func(ctx context.Context) step {
		err := callAll(ctx, agent, attached)
		return func() {
			u.report(err)
			steer()
		}
	})
}

func (u *ui) report(err error) {
	switch {
	case err == nil:
	case errors.Is(err, context.Canceled):
		u.transcript.note("Interrupted. Say what to do next, or /rewind.")
	case errors.Is(err, belay.ErrLimit):
		u.transcript.warn(err.Error())
	default:
		u.transcript.fail(err)
	}
}
