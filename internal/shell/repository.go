package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git/gitconfig"
)

// lfsFilters are what git lfs install writes into a config.
var lfsFilters = []string{"git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"}

// gitRunsPrograms reports whether the repository around dir is set up so that a query starts a program.
func (w *walker) gitRunsPrograms(dir string) bool {
	if runs, ok := w.gitConfigs[dir]; ok || w.noDisk {
		return runs
	}
	if w.gitConfigs == nil {
		w.gitConfigs = map[string]bool{}
	}
	_, real := w.locate(dir, ".")
	w.gitConfigs[dir] = slices.ContainsFunc(gitDirs(real), gitDirRunsPrograms)
	return w.gitConfigs[dir]
}

// gitDirs returns the directories whose config git may read when started in dir.
func gitDirs(dir string) []string {
	var found []string
	follow := func(from, file, prefix string) {
		if target, ok := strings.CutPrefix(readSmall(filepath.Join(from, file)), prefix); ok && target != "" {
			found = append(found, resolveFrom(from, strings.TrimSpace(target)))
		}
	}
	exists := func(path string) bool { _, err := os.Lstat(path); return err == nil }
	for parent := ""; dir != parent; parent, dir = dir, filepath.Dir(dir) {
		dotGit := filepath.Join(dir, ".git")
		if exists(filepath.Join(dotGit, "HEAD")) {
			found = append(found, dotGit)
			break
		}
		follow(dir, ".git", "gitdir:")
		if exists(filepath.Join(dir, "HEAD")) { // a bare repository can be checked in as plain files
			found = append(found, dir)
		}
	}
	for _, gitDir := range found {
		follow(gitDir, "commondir", "")
	}
	for i := 0; i < len(found) && len(found) < 1000; i++ { // status looks into submodules
		for _, parent := range []string{filepath.Join(found[i], "modules"), found[i]} {
			if parent == found[i] && (!strings.Contains(parent, "modules") || exists(filepath.Join(parent, "HEAD"))) {
				continue
			}
			entries, _ := os.ReadDir(parent)
			for _, entry := range entries {
				found = append(found, filepath.Join(parent, entry.Name()))
			}
		}
	}
	return found
}

// readSmall returns a regular file's text, or "". One too large to check reads as an include.
func readSmall(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	if info.Size() > 4<<20 {
		return "[include] path"
	}
	data, _ := os.ReadFile(path) // git cannot read it either
	return string(data)
}

func gitDirRunsPrograms(gitDir string) bool {
	hookRuns := func(hooks string) bool { // status runs this hook when it refreshes the index
		_, err := os.Lstat(filepath.Join(hooks, "post-index-change"))
		return err == nil
	}
	lazy, transport := false, false
	for _, file := range []string{"config", "config.worktree"} {
		for key, value := range gitconfig.Settings([]byte(readSmall(filepath.Join(gitDir, file)))) {
			section, _, _ := strings.Cut(key, ".")
			name := section + key[strings.LastIndexByte(key, '.'):] // without its subsection
			switch {
			case listed("false no off 0", strings.ToLower(value)) && section != "filter" && name != "core.hookspath":
			case section == "filter" && name != "filter.required" && !slices.Contains(lfsFilters, value),
				listed("include includeif pager", section),
				listed("core.fsmonitor core.pager core.alternaterefscommand diff.external diff.textconv "+
					"diff.command gpg.program log.showsignature hook.command", name),
				name == "core.worktree" && !strings.Contains(gitDir, "modules"),
				name == "core.hookspath" && hookRuns(resolveFrom(filepath.Dir(gitDir), value)):
				return true
			}
			// A partial clone fetches what a query finds missing.
			lazy = lazy || listed("remote.promisor extensions.partialclone", name)
			transport = transport || listed("core.sshcommand core.gitproxy core.askpass remote.uploadpack "+
				"remote.vcs credential.helper protocol.allow", name)
		}
	}
	return lazy && transport || hookRuns(filepath.Join(gitDir, "hooks"))
}
