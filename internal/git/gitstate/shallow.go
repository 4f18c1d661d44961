package gitstate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/session"
)

// Shallow is the file that lists the commits at which a shallow repository's history ends.
const Shallow = "shallow"

// HasHistory reports whether dir would hold every commit that it needs, once it had
// these values and this Shallow file. workspace is where no program is taken from.
func HasHistory(dir, workspace string, values []session.GitValue, shallow []byte) (bool, error) {
	o, found := objectsIn(dir, workspace)
	if !found || !o.complete(nil) {
		return true, nil // there is no git, or it cannot read this repository at all
	}
	file, err := os.CreateTemp("", "belay-shallow-")
	if err != nil {
		return false, err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(shallow)
	if err := errors.Join(err, file.Close()); err != nil {
		return false, err
	}
	o.env = append(o.env, "GIT_SHALLOW_FILE="+file.Name())

	options := []string{"--ignore-missing"} // a log may name what was pruned long ago
	var tips []string
	deleted := map[string]bool{}
	for _, value := range values {
		if strings.HasPrefix(value.Name, "refs/") {
			options = append(options, "--exclude="+value.Name)
			tips = append(tips, objectIDs(value.After)...)
			deleted["logs/"+value.Name] = value.After == ""
		}
	}
	tips = append(tips, o.logged(deleted)...)
	return o.lists(tips, append(options, "--all", "--stdin")...), nil
}

// logged returns the commits that the refs' logs name, apart from the logs that are to be deleted.
func (o objects) logged(deleted map[string]bool) (ids []string) {
	// A repository need not have logs.
	_ = fs.WalkDir(os.DirFS(o.dir), "logs", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !deleted[name] {
			ids = append(ids, idsInLog(o.files(filepath.FromSlash(name)))...)
		}
		return nil
	})
	return ids
}
