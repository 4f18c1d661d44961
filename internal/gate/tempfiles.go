package gate

import (
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/policy"
)

// tempFiles are the paths in the temp directory that this run's calls made. A command may read them
// back without approval, unlike the rest of that directory, which is other programs' business.
type tempFiles struct {
	mu   sync.Mutex
	made []string
}

// add remembers the latest paths only, so that a long run does not slow down.
func (t *tempFiles) add(paths []string) {
	const most = 1000
	t.mu.Lock()
	defer t.mu.Unlock()
	t.made = append(t.made, paths...)
	t.made = t.made[max(len(t.made)-most, 0):]
}

func (t *tempFiles) holds(path string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.made, func(made string) bool { return fspath.Within(path, made) })
}

// newTempPaths returns the paths in the temp directory that a call names for writing, and that do not exist yet.
func (g *Gate) newTempPaths(effects resolvedEffects) []string {
	var paths []string
	for _, effect := range effects.list {
		if effect.Kind == policy.Write {
			paths = append(paths, effect.Target)
		}
	}
	for _, effect := range effects.line.Effects {
		if effect.Kind == shell.Write && !effect.Removes {
			paths = append(paths, effect.Target)
		}
	}
	for _, named := range effects.line.Named { // as in go test -coverprofile=/tmp/c.out
		paths = append(paths, named.Target)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !g.inTemp(path) || g.workspace.Exists(path) })
}

func (g *Gate) inTemp(path string) bool {
	s := g.setup
	belongsElsewhere := fspath.Within(path, s.UserHome) || fspath.Within(path, s.Home.Dir)
	return fspath.Within(path, s.Temp) && !belongsElsewhere && !strings.Contains(path, shell.RunTime)
}

// excuseOwnTempFiles lets a line read what this run, or the line itself, made in the temp directory.
// Deny and ask rules still apply.
func (g *Gate) excuseOwnTempFiles(effects *resolvedEffects) {
	var madeByLine []string
	for i, effect := range effects.line.Effects {
		if effect.Kind == shell.Run || !g.inTemp(effect.Target) {
			continue
		}
		if effect.Kind == shell.Write && !g.workspace.Exists(effect.Target) {
			madeByLine = append(madeByLine, effect.Target)
		}
		own := slices.Contains(madeByLine, effect.Target) || g.tempFiles.holds(effect.Target)
		if effect.Kind == shell.Read && own {
			effects.line.Effects[i].Via = shell.Guess
		}
	}
}
