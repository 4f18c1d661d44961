package shell

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git/gitconfig"
)

// A Repository is where git keeps a work tree's data. It is empty outside any.
type Repository struct{ workTree, gitDir, commonDir string }

// FindRepository returns the repository that git finds from dir, which must be resolved.
func FindRepository(dir string) Repository {
	for parent := ""; dir != parent; parent, dir = dir, filepath.Dir(dir) {
		gitDir := filepath.Join(dir, ".git")
		if _, err := os.Lstat(gitDir); err != nil {
			continue
		}
		if named, isFile := strings.CutPrefix(readSmall(gitDir), "gitdir:"); isFile {
			gitDir = resolveFrom(dir, strings.TrimSpace(named))
		}
		r := Repository{workTree: dir, gitDir: Resolve(gitDir)}
		r.commonDir = resolveFrom(r.gitDir, strings.TrimSpace(readSmall(filepath.Join(gitDir, "commondir"))))
		return r
	}
	return Repository{}
}

// variables hold git to this repository, whatever appears in the workspace while it runs.
func (r Repository) variables() []string {
	if r == (Repository{}) {
		return []string{"GIT_DIR=" + os.DevNull}
	}
	return []string{"GIT_DIR=" + r.gitDir, "GIT_COMMON_DIR=" + r.commonDir, "GIT_WORK_TREE=" + r.workTree}
}

// harmlessKeys can neither start a program, nor name a file, nor send a credential to another
// host. They are written without their subsection, and a bare section stands for all its keys.
const harmlessKeys = "user color advice alias gui pull push rerere gc maintenance index pack feature column log.date " +
	"core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase core.symlinks " +
	"core.precomposeunicode core.autocrlf core.eol core.safecrlf core.quotepath core.longpaths core.untrackedcache " +
	"core.sparsecheckout core.sparsecheckoutcone core.commentchar core.hookspath core.fsmonitor core.editor " +
	"extensions.objectformat extensions.worktreeconfig extensions.partialclone extensions.refstorage " +
	"extensions.relativeworktrees init.defaultbranch commit.gpgsign commit.template tag.gpgsign gpg.format " +
	"remote.url remote.pushurl remote.fetch remote.push remote.prune remote.tagopt remote.pushdefault " +
	"remote.promisor remote.partialclonefilter remote.gh-resolved remote.glab-resolved remote.skipdefaultupdate " +
	"branch.remote branch.merge branch.rebase branch.pushremote branch.description branch.autosetuprebase " +
	"branch.autosetupmerge branch.sort branch.vscode-merge-base branch.gh-merge-base branch.github-pr-owner-number " +
	"branch.github-pr-base-branch submodule.url submodule.active submodule.branch submodule.recurse " +
	"fetch.prune fetch.prunetags fetch.recursesubmodules rebase.autostash rebase.autosquash rebase.updaterefs " +
	"merge.ff merge.conflictstyle diff.algorithm diff.renames http.postbuffer http.version " +
	"credential.username credential.usehttppath lfs.repositoryformatversion lfs.access lfs.locksverify filter.required"

// checkRepository makes sure that git will read no config but that of the session's own repository, and that
// this is harmless. A fenced git command may change that config, so it is judged by what it holds.
func (l Lender) checkRepository(commands []*Command) error {
	for _, c := range commands {
		if c.usesRepository() && !l.startsInRepository(c) {
			return errors.New("it is not in the repository that the session began in")
		}
	}
	r := l.Repository
	if r == (Repository{}) {
		return nil
	}
	for _, name := range []string{"objects/info/alternates", "objects/info/http-alternates"} {
		if _, err := os.Lstat(filepath.Join(r.commonDir, name)); err == nil {
			return errors.New("the repository borrows objects from another")
		}
	}
	if holdsLink(r.commonDir) || r.gitDir != r.commonDir && holdsLink(r.gitDir) {
		return errors.New("git's directory holds a link")
	}
	config := readSmall(filepath.Join(r.commonDir, "config"))
	config += "\n" + readSmall(filepath.Join(r.gitDir, "config.worktree"))
	var localRemotes []string
	networkRemotes := 0
	for key, value := range gitconfig.Settings([]byte(config)) {
		if !l.harmlessSetting(key, value) {
			return fmt.Errorf("the repository's config sets %s", withoutSubsection(key))
		}
		if withoutSubsection(key) != "remote.url" {
			continue
		}
		if strings.Contains(value, ":") && !strings.HasPrefix(value, "file:") {
			networkRemotes++
		} else {
			localRemotes = append(localRemotes, strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url"))
		}
	}
	for _, c := range commands {
		_, rest := c.gitVerb()
		namesLocal := slices.ContainsFunc(rest, func(word string) bool { return slices.Contains(localRemotes, word) })
		onlyLocal := len(localRemotes) > 0 && networkRemotes == 0
		if c.RemoteRead && c.program() == "git" && (namesLocal || onlyLocal) {
			return errors.New("its remote is on this machine")
		}
	}
	return nil
}

// holdsLink looks for a link among the files that git will read. Git quotes
// a line that it cannot parse, so a link could show it the user's secrets.
func holdsLink(gitDir string) bool {
	found := false
	_ = fs.WalkDir(os.DirFS(gitDir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // what cannot be listed may hold one
			found = found || !errors.Is(err, fs.ErrNotExist)
		case !listed("hooks modules worktrees lfs/objects", path):
			found = found || entry.Type()&fs.ModeSymlink != 0
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	})
	return found
}

func (l Lender) startsInRepository(c *Command) bool {
	words := texts(c.words[1:])
	for _, dir := range c.at {
		if dir == unknownDir {
			return false
		}
		dir = Resolve(dir)
		for i := 0; c.program() == "git" && i+1 < gitSubcommand(words); i++ {
			if words[i] == "-C" {
				i++
				dir = resolveFrom(dir, words[i])
			}
		}
		if FindRepository(dir) != l.Repository {
			return false
		}
	}
	return true
}

func withoutSubsection(key string) string {
	section, _, _ := strings.Cut(key, ".")
	return section + key[strings.LastIndexByte(key, '.'):]
}

func (l Lender) harmlessSetting(key, value string) bool {
	section, _, _ := strings.Cut(key, ".")
	switch name := withoutSubsection(key); name {
	case "filter.clean", "filter.smudge", "filter.process":
		return slices.Contains(lfsFilters, value)
	case "credential.helper":
		return l.harmlessHelper(value)
	case "core.sshcommand":
		return l.harmlessSSH(value)
	default:
		return listed(harmlessKeys, section) || listed(harmlessKeys, name)
	}
}

// untouchableWord is untouchable for a word that a shell will read.
func (l Lender) untouchableWord(word string) bool {
	if rest, inHome := strings.CutPrefix(word, "~/"); inHome {
		word = filepath.Join(l.home(), rest)
	}
	return Quote([]string{word}) == word && l.untouchable(word)
}

// harmlessHelper accepts the helpers that come with git or gh, with their store out of a fenced command's reach.
func (l Lender) harmlessHelper(value string) bool {
	if file, stores := strings.CutPrefix(value, "store --file"); stores && file != "" {
		return strings.ContainsAny(file[:1], "= ") && l.untouchableWord(file[1:])
	}
	return value == "" || value == "!gh auth git-credential" ||
		listed("store cache osxkeychain libsecret manager manager-core wincred", value)
}

// harmlessSSH accepts ssh with the choice of a key, which is what a repository's own setting is for.
func (l Lender) harmlessSSH(value string) bool {
	words := strings.Split(value, " ")
	if words[0] != "ssh" || len(words)%2 == 0 {
		return false
	}
	for pair := range slices.Chunk(words[1:], 2) {
		choosesKey := pair[0] == "-i" && l.untouchableWord(pair[1])
		if !choosesKey && !listed("-o/IdentitiesOnly=yes -F//dev/null", pair[0]+"/"+pair[1]) {
			return false
		}
	}
	return true
}
