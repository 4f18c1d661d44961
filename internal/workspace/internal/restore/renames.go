package restore

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/history/planning"
	"github.com/belay/belay/internal/store/blob"
	"github.com/belay/belay/session"
)

// A file that the plan renames has no copy. It waits in a stage while its old
// directory is removed and its new one is made, and is found there after a crash.
const stageName = ".belay-restore-moving"

var errSourceChanged = errors.New("the file that was to be moved there has changed")

// stageOf returns where a file waits. That is in the innermost directory that holds
// both its names, which is on its file system and outlasts the restore.
func stageOf(from, to string) string {
	dir := path.Dir(to)
	for dir != "." && dir != "/" && !strings.HasPrefix(from, dir+"/") {
		dir = path.Dir(dir)
	}
	return path.Join(dir, stageName, blob.Sum([]byte(to))[:32])
}

// stageRenames takes the files that are to be renamed out of their places. Where
// that cannot be done, both paths are left as they are.
func (r *restorer) stageRenames(plan session.Restore) {
	byName := make(map[string]*step, len(r.steps))
	for i := range r.steps {
		byName[r.steps[i].name] = &r.steps[i]
	}
	dropped := map[string]bool{}
	for _, file := range plan.Files {
		if file.From == "" {
			continue
		}
		target := byName[file.Path]
		if target == nil { // it has changed meanwhile
			dropped[file.From] = true
		} else if err := r.stage(target, byName[file.From]); err != nil {
			r.note(*target, err)
			dropped[file.From] = true
			dropped[file.Path] = true
		}
	}
	r.steps = slices.DeleteFunc(r.steps, func(s step) bool { return dropped[s.name] })
}

func (r *restorer) stage(target, source *step) error {
	staged := stageOf(target.from, target.name)
	waiting, err := r.inspect(r.tree.Abs(staged), false)
	switch {
	case err != nil:
		return err
	case waiting.Type != "":
		target.staged = staged
		return nil
	case planning.SameContents(target.found, target.wanted): // an earlier pass has renamed it
		return nil
	case source == nil || !planning.SameContents(source.found, target.wanted):
		return errSourceChanged
	}
	if err := r.rename(source.name, staged, source.name); err != nil {
		return err
	}
	source.found = session.State{}
	target.staged = staged
	return nil
}

func (r *restorer) placeStaged(s step) error {
	if err := r.rename(s.staged, s.name, s.name); err != nil {
		return err
	}
	parent, name, err := r.dirs.parentOf(s.path)
	if err != nil {
		return err
	}
	return parent.Chmod(name, s.wanted.FileMode())
}

// rename moves a file within the workspace. It first opens the directory of
// checked, which is one of the two, so that no link is followed there.
func (r *restorer) rename(from, to, checked string) error {
	if _, _, err := r.dirs.parentOf(r.tree.Abs(checked)); err != nil {
		return err
	}
	workspace, err := r.dirs.workspaceRoot()
	if err != nil {
		return err
	}
	err = workspace.Rename(filepath.FromSlash(from), filepath.FromSlash(to))
	if isAbsent(err) && checked == from && workspace.Mkdir(filepath.FromSlash(path.Dir(to)), ownerAll) == nil {
		err = workspace.Rename(filepath.FromSlash(from), filepath.FromSlash(to)) // the first file in its stage
	}
	return err
}

// clearStages removes the stages. A file that could not be placed stays in its stage, and is named.
func (r *restorer) clearStages(plan session.Restore) {
	stages := map[string]bool{}
	for _, file := range plan.Files {
		if file.From != "" {
			stages[path.Dir(stageOf(file.From, file.Path))] = true
		}
	}
	for stage := range stages {
		parent, name, err := r.dirs.parentOf(r.tree.Abs(stage))
		if err == nil && errors.Is(parent.Remove(name), os.ErrExist) {
			r.nameStagedFiles(plan, stage)
		}
	}
}

func (r *restorer) nameStagedFiles(plan session.Restore, stage string) {
	for _, file := range plan.Files {
		if file.From == "" {
			continue
		}
		staged := stageOf(file.From, file.Path)
		if found, _ := r.inspect(r.tree.Abs(staged), false); found.Type != "" && path.Dir(staged) == stage {
			r.leave(step{name: file.Path}, "it could not be put in place; its contents are in "+staged)
		}
	}
}
