package belay

import (
	"cmp"
	"errors"
	"math"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/cassette"
	"github.com/belay/belay/model"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

// loadCassettes opens the cassette to record, and puts the one to play in place
// of all that reaches outside: the model, hooks and MCP servers.
func (a *Agent) loadCassettes() (err error) {
	if a.options.Cassette != "" {
		tape, err := cassette.Read(a.options.Cassette, store.At(a.options.Home).Blobs)
		if err != nil {
			return err
		}
		if len(tape.Turns) == 0 {
			return errors.New("the cassette holds no turn of a model; record one with --record FILE")
		}
		a.player = &cassette.Player{Tape: tape, Dir: a.place.Dir, Changed: a.followRecording}
		a.options.Provider, a.options.Model = a.player, cmp.Or(tape.Turns[0].Model, "cassette/model")
		a.options.Models = []model.Info{{Name: a.options.Model, ContextWindow: math.MaxInt32, Price: &model.Price{}}}
		a.options.MCPServers, a.settings.MCP, a.settings.Hooks = nil, nil, nil
		a.settings.MaxSteps = math.MaxInt32
	}
	if a.options.Record != "" {
		a.recorder, err = cassette.Record(a.options.Record)
	}
	return err
}

// followRecording repeats a change that was made during a recorded turn, unless the host has chosen another mode.
func (a *Agent) followRecording(was, now *session.Settings) (err error) {
	if was.Mode != now.Mode && string(a.Status().Mode) == was.Mode {
		err = a.SetMode(policy.Mode(now.Mode))
	}
	if was.AutoAllow != now.AutoAllow {
		err = cmp.Or(err, a.SetAutoAllow(now.AutoAllow))
	}
	return err
}

// recordCassette brings the cassette up to date with the log.
func (a *Agent) recordCassette() error {
	if a.recorder == nil || a.gate == nil || a.log.Position().Head == "" {
		return nil
	}
	log, err := a.log.Log()
	if err != nil {
		return err
	}
	return a.recorder.CatchUp(log, a.Redact)
}
