package gate

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Apply lands a dry run by calling land, as a call that writes paths. The person
// asked for it, so it needs no allow rule; deny and ask rules, modes, hooks and
// protected paths apply. land must follow no link: one among the paths is judged where it lies.
func (c *Caller) Apply(ctx context.Context, paths []string, land func() error) error {
	type arguments struct{}
	var failure error
	subject := plain.Count(len(paths), "path") + ": " + plain.Cut(strings.Join(paths, ", "), 2000)
	var places []string
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.gate.cfg.Dir, path)
		}
		places = append(places, filepath.Clean(path))
	}
	tool := Declare(Spec[arguments]{
		Tool:    model.Tool{Name: "apply"},
		Effects: func(arguments) (Intent, error) { return Intent{Subject: subject, replaces: places}, nil },
		Perform: func(context.Context, *Handle, arguments) (Output, error) {
			failure = land()
			return Output{Text: "Applied."}, failure
		},
	})
	call := c.newCall(model.Block{Name: tool.Name()})
	call.tool, call.unknown, call.covered = tool, nil, true
	result, err := call.dispatch(ctx)
	if err == nil && failure == nil && result.Status != session.StatusOK {
		return errors.New("nothing was applied. " + forThePerson(result))
	}
	return errors.Join(err, failure)
}

// forThePerson is a result's text without the advice that a denial has for a model.
func forThePerson(result session.Result) string {
	reason, _, _ := strings.Cut(result.Text, " Do not try")
	return reason
}

// Upper returns where a dry run's shadow keeps what was written at path.
func (g *Gate) Upper(path string) string { return g.runner.View().Real(path) }
