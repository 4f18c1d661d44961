package sandbox

import (
	"slices"

	"github.com/belay/belay/internal/fspath"
)

// FenceLetsWrite reports whether path lies where a fenced command can write, protected paths and denies apart.
func (s *Sandbox) FenceLetsWrite(path string) bool {
	places := slices.Concat(s.places.find(s).caches(), s.Roots, s.Writable, []string{s.Temp})
	holdsPath := func(dir string) bool { return dir != "" && fspath.Within(path, dir) }
	// What cannot be read there, such as a home inside the temp directory, cannot be written either.
	return slices.ContainsFunc(places, holdsPath) && s.FenceLetsRead(path)
}
