package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/policy"
)

// gitSubcommand returns the index of the first word after git's own options.
func gitSubcommand(words []string) int {
	i := 0
	for ; i < len(words) && strings.HasPrefix(words[i], "-"); i++ {
		if listed("-C -c --git-dir --work-tree --namespace --config-env --super-prefix --attr-source", words[i]) {
			i++
		}
	}
	return min(i, len(words))
}

// plainGit reports whether git is given no setting or subcommand that is there to start another program.
func plainGit(words []string) bool {
	n := gitSubcommand(words)
	return !slices.ContainsFunc(words[:n], func(w string) bool {
		return strings.HasPrefix(w, "-") && !listed("-C -P --no-pager --no-optional-locks", w)
	}) &&
		!slices.ContainsFunc(words, func(w string) bool {
			return listed("foreach --exec -x filter-branch difftool mergetool", w) || strings.HasPrefix(w, "--exec=")
		}) && (n+1 >= len(words) || words[n] != "bisect" || words[n+1] != "run")
}

// gitQuery returns the permitted options of a subcommand that only reports.
func gitQuery(subcommand string) (syntaxOf, bool) {
	const (
		diffLong = "stat shortstat numstat dirstat summary compact-summary name-only name-status raw patch no-patch patch-with-stat unified cached staged check color no-color " +
			"color-words color-moved word-diff word-diff-regex: diff-filter: find-renames find-copies no-renames ignore-all-space ignore-space-change ignore-blank-lines ignore-space-at-eol " +
			"minimal patience histogram diff-algorithm: no-ext-diff no-textconv no-prefix relative binary full-index abbrev exit-code quiet merge-base function-context no-index text ignore-submodules "
		logLong = diffLong + "oneline graph all branches tags remotes decorate no-decorate pretty format abbrev-commit no-abbrev-commit date: relative-date since: until: after: before: " +
			"author: committer: grep: invert-grep all-match regexp-ignore-case extended-regexp fixed-strings perl-regexp max-count: skip: reverse merges no-merges first-parent follow " +
			"left-right cherry-pick cherry topo-order date-order ancestry-path full-history simplify-by-decoration source parents count not walk-reflogs no-walk pickaxe-regex pickaxe-all numbered email"
		refLong = "list all remotes verbose contains no-contains merged no-merged points-at: sort: format: color no-color column no-column ignore-case show-current abbrev count:"
	)
	switch subcommand {
	case "status":
		return syntaxOf{"sbvzu?", "short branch porcelain long verbose untracked-files ignored ignore-submodules show-stash ahead-behind no-ahead-behind renames no-renames"}, true
	case "diff":
		return syntaxOf{"abpRsuwWzU?M?C?B?S:G:", diffLong}, true
	case "log", "show", "shortlog", "rev-list", "reflog", "stash":
		if subcommand == "shortlog" {
			return syntaxOf{"nsec" + digits, logLong}, true
		}
		return syntaxOf{"abcEFgimpPsuwWzU?M?C?n:S:G:L:" + digits, logLong}, true
	case "blame":
		return syntaxOf{"bcefklnpstwM?C?L:", "porcelain line-porcelain show-email show-name show-number root date: since: abbrev"}, true
	case "grep":
		return syntaxOf{"acEFGhHiIlLnopPqvwWze:A:B:C:m:" + digits, "cached untracked line-number ignore-case count name-only files-with-matches word-regexp extended-regexp fixed-strings " +
			"perl-regexp invert-match only-matching heading break color no-color and or not max-depth: context:"}, true
	case "branch":
		return syntaxOf{"alrvi", refLong}, true
	case "tag":
		return syntaxOf{"lin?", refLong}, true
	case "for-each-ref":
		return syntaxOf{"", refLong}, true
	case "remote":
		return syntaxOf{"v", "verbose push all"}, true
	case "config":
		return syntaxOf{"lz", "get get-all get-regexp list local show-origin show-scope name-only"}, true
	case "worktree":
		return syntaxOf{"vz", "porcelain"}, true
	case "rev-parse":
		return syntaxOf{"q", "abbrev-ref short verify quiet show-toplevel show-prefix show-cdup git-dir git-common-dir absolute-git-dir is-inside-work-tree " +
			"is-inside-git-dir is-bare-repository is-shallow-repository symbolic symbolic-full-name all branches tags"}, true
	case "ls-files":
		return syntaxOf{"cdikmostuvzx:", "cached deleted modified others ignored stage unmerged exclude-standard exclude: directory full-name error-unmatch eol"}, true
	case "ls-tree":
		return syntaxOf{"dlrtz", "name-only name-status long full-name full-tree abbrev"}, true
	case "cat-file":
		return syntaxOf{"epst", ""}, true
	case "describe":
		return syntaxOf{"", "tags all always long abbrev dirty exact-match contains match: exclude: first-parent"}, true
	case "merge-base", "show-ref", "name-rev", "check-ignore", "count-objects", "version":
		return syntaxOf{"adHnqsv", "all is-ancestor fork-point heads tags head hash verify quiet verbose name-only no-index"}, true
	}
	return syntaxOf{}, false
}

// onlyReports tells listing from creating, for the subcommands that do both.
func onlyReports(subcommand string, p parsed) bool {
	first := ""
	if len(p.operands) > 0 {
		first = p.operands[0].text
	}
	switch subcommand {
	case "branch", "tag":
		return len(p.operands) == 0 || p.has("-l --list --contains --no-contains --merged --no-merged")
	case "remote":
		return len(p.operands) == 0 || first == "get-url"
	case "config":
		return p.has("-l --list --get --get-all --get-regexp") || listed("get list", first) || len(p.operands) == 1 && strings.Contains(first, ".")
	case "stash":
		return listed("list show", first)
	case "worktree":
		return first == "list"
	case "reflog":
		return len(p.operands) == 0 || listed("show HEAD", first)
	}
	return true
}

// git records the paths that a git command names, and reports whether it is a query.
func (w *walker) git(args []arg, at dirs) bool {
	readOnly := true
	for _, dir := range at {
		values, exact := w.expand(args, dir)
		readOnly = w.gitIn(values, dir) && exact && readOnly
	}
	return readOnly
}

func (w *walker) gitIn(values []value, dir string) bool {
	plain := true
	for len(values) > 0 && strings.HasPrefix(values[0].text, "-") {
		switch word := values[0].text; {
		case word == "--version" && len(values) == 1:
			return plain
		case word == "-C" && len(values) > 1:
			w.touchAll(policy.Read, values[1:2], dir)
			if _, dir = w.locate(dir, values[1].text); strings.Contains(dir, policy.RunTime) {
				dir = unknownDir
			}
			values = values[1:]
		case !listed("-P --no-pager --no-optional-locks --literal-pathspecs", word):
			plain = false
			if len(values) > 1 && gitSubcommand([]string{word, ""}) == 2 {
				values = values[1:]
			}
		}
		values = values[1:]
	}
	if len(values) == 0 {
		return false
	}
	subcommand := values[0].text
	options, isQuery := gitQuery(subcommand)
	if !isQuery {
		return false
	}
	options.long += " output>"
	p := options.parse(values[1:])
	w.touchAll(policy.Write, p.writes, dir)
	if listed("diff show log blame grep cat-file", subcommand) {
		files := p.operands
		if subcommand == "grep" && !p.has("-e") && len(files) > 0 {
			files = files[1:]
		}
		for _, v := range files {
			if _, path, ok := strings.Cut(v.text, ":"); ok && !strings.HasPrefix(path, "!") && !strings.HasPrefix(path, "(") { // HEAD:.env
				w.touchAll(policy.Read, []value{{path, true}}, dir)
			}
			// Only diff opens files outside the repository.
			w.touchAll(policy.Read, []value{{v.text, v.guess || subcommand != "diff" && strings.Contains(v.text, policy.RunTime)}}, dir)
		}
	}
	// These subcommands choose what to do by their first word, whatever options would make of it.
	if listed("stash reflog remote worktree", subcommand) && len(p.operands) > 0 && p.operands[0] != values[1] {
		return false
	}
	return plain && !p.unknown && len(p.writes) == 0 && onlyReports(subcommand, p) && dir != unknownDir && !w.gitRunsPrograms(dir)
}

// gitRunsPrograms reports whether the repository around dir is set up so that a query starts a program.
func (w *walker) gitRunsPrograms(dir string) bool {
	if runs, ok := w.gitConfigs[dir]; ok {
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
		if follow(dir, ".git", "gitdir:"); exists(filepath.Join(dir, "HEAD")) { // a bare repository can be checked in as plain files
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
	return strings.TrimPrefix(string(data), "\ufeff")
}

func gitDirRunsPrograms(gitDir string) bool {
	hookRuns := func(hooks string) bool { // status runs this hook when it refreshes the index
		_, err := os.Lstat(filepath.Join(hooks, "post-index-change"))
		return err == nil
	}
	section, lazy, transport := "", false, false
	for line := range strings.Lines(readSmall(filepath.Join(gitDir, "config")) + "\n" + readSmall(filepath.Join(gitDir, "config.worktree"))) {
		line = strings.TrimSpace(line)
		for strings.HasPrefix(line, "[") {
			header, rest, _ := strings.Cut(line[1:], "]")
			if strings.Count(header, `"`)%2 == 1 || strings.Contains(header, `\`) {
				return true // the header goes on past that bracket
			}
			section, line = strings.ToLower(header[:strings.IndexAny(header+" ", " \t.")]), strings.TrimSpace(rest)
		}
		key, value, _ := strings.Cut(line, "=")
		if key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value); key == "" || key[0] == '#' || key[0] == ';' {
			continue
		}
		name, off := section+"."+key, listed("false no off 0", strings.ToLower(value))
		switch {
		case strings.HasSuffix(value, `\`) && section != "alias":
			return true // the next line is not what it seems
		case section == "filter" && key != "required" && !listed("git-lfs_clean_--_%f git-lfs_smudge_--_%f git-lfs_filter-process", strings.ReplaceAll(value, " ", "_")),
			listed("include includeif pager", section) && !off,
			listed("core.fsmonitor core.pager core.worktree core.alternaterefscommand diff.external diff.textconv diff.command gpg.program log.showsignature hook.command", name) && !off &&
				(name != "core.worktree" || !strings.Contains(gitDir, "modules")),
			name == "core.hookspath" && hookRuns(resolveFrom(filepath.Dir(gitDir), strings.Trim(value, `"`))):
			return true
		}
		// A partial clone fetches what a query finds missing.
		lazy = lazy || listed("remote.promisor extensions.partialclone", name)
		transport = transport || listed("core.sshcommand core.gitproxy core.askpass remote.uploadpack remote.vcs credential.helper protocol.allow", name)
	}
	return lazy && transport || hookRuns(filepath.Join(gitDir, "hooks"))
}
