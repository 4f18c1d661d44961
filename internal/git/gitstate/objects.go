package gitstate

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/session"
)

// DropDangling takes out of the plan each value that would name an object which git
// has pruned, and returns their names. Writing one would leave the repository broken.
//
// workspace is where no program is taken from.
func (r *Restoration) DropDangling(dir, workspace string) (dropped []string) {
	o, found := objectsIn(dir, workspace)
	if !found {
		return nil // without git there is nobody to have pruned anything
	}
	var all []string
	for _, value := range r.Values {
		all = append(all, r.objectsOf(value, o.files)...)
	}
	if len(all) == 0 || o.complete(all) ||
		!o.complete(nil) { // in the second case git cannot read this repository at all
		return nil
	}
	dangling := map[string]bool{}
	for i, value := range r.Values {
		if value.Name == indexFile {
			r.Values[i] = r.withoutCachedTrees(value, o.files)
		}
		dangling[value.Name] = !o.complete(r.objectsOf(r.Values[i], o.files))
	}
	stashDangles := dangling[stashLog] || dangling[stashRef]
	current := refs{files: o.files}
	r.Values = slices.DeleteFunc(r.Values, func(value session.GitValue) bool {
		target, symbolic := strings.CutPrefix(value.After, "ref: ")
		leadsNowhere := symbolic && dangling[target] && current.value(target) == ""
		ofStash := value.Name == stashLog || value.Name == stashRef
		if dangling[value.Name] || leadsNowhere || (ofStash && stashDangles) {
			dropped = append(dropped, value.Name)
			return true
		}
		return false
	})
	return dropped
}

const stashRef = "refs/stash"

// objectsOf returns the ids that a wanted value names.
func (r *Restoration) objectsOf(value session.GitValue, files Files) []string {
	if value.Name != indexFile && value.Name != stashLog {
		return objectIDs(value.After)
	}
	data, _ := r.load(value.After) // Plan has loaded it
	if value.Name == indexFile {
		return newInIndex(data, files(indexFile), hashSize(files))
	}
	return idsInLog(data)
}

func idsInLog(log []byte) (ids []string) {
	for line := range strings.Lines(string(log)) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			ids = append(ids, objectIDs(fields[0], fields[1])...)
		}
	}
	return ids
}

// objectIDs keeps the words that are ids, without git's id for nothing.
func objectIDs(words ...string) []string {
	return slices.DeleteFunc(words, func(word string) bool {
		_, err := hex.DecodeString(word)
		return err != nil || strings.Trim(word, "0") == ""
	})
}

// newInIndex returns the objects that one index names and the current one does not.
func newInIndex(wanted, current []byte, hash int) []string {
	known := map[string]bool{}
	for _, id := range parseIndex(current, hash).objects(hash) {
		known[id] = true
	}
	return slices.DeleteFunc(parseIndex(wanted, hash).objects(hash), func(id string) bool { return known[id] })
}

func (ix index) objects(hash int) []string {
	const submodule, intentToAdd = 0o160000, 0x2000
	var ids []string
	for _, e := range ix.entries {
		extended := e.fixed[statSize+hash+2:]
		onlyIntended := len(extended) == 2 && binary.BigEndian.Uint16(extended)&intentToAdd != 0
		if binary.BigEndian.Uint32(e.fixed[modeOffset:]) != submodule && !onlyIntended {
			ids = append(ids, hex.EncodeToString(e.fixed[statSize:statSize+hash]))
		}
	}
	// Each cached tree is "NAME\0ENTRIES SUBTREES\n", then its id unless ENTRIES is -1.
	for rest := ix.cachedTrees; len(rest) > 0; {
		_, rest, _ = bytes.Cut(rest, []byte{0})
		var counts []byte
		counts, rest, _ = bytes.Cut(rest, []byte("\n"))
		if !bytes.HasPrefix(counts, []byte("-")) && len(rest) >= hash {
			ids = append(ids, hex.EncodeToString(rest[:hash]))
			rest = rest[hash:]
		}
	}
	return ids
}

// withoutCachedTrees rewrites the wanted index without its extensions, which git makes again.
func (r *Restoration) withoutCachedTrees(value session.GitValue, files Files) session.GitValue {
	data, _ := r.load(value.After) // Plan has loaded it
	hash := hashSize(files)
	wanted := parseIndex(data, hash)
	if !wanted.whole || len(data) == 0 {
		return value
	}
	bare, _ := mergeIndex(index{}, index{}, wanted, hash)
	if id, err := store(r.blobs, bare); err == nil {
		value.After = id
	}
	return value
}

// objects asks git what a repository holds. Only git can follow history through packs and alternates.
type objects struct {
	git, dir string
	files    Files
	env      []string
}

// objectsIn finds git, unless it lies in the workspace.
func objectsIn(dir, workspace string) (o objects, found bool) {
	git, err := exec.LookPath("git")
	if err != nil || fspath.Within(git, workspace) {
		return objects{}, false
	}
	env := []string{"GIT_ALLOW_PROTOCOL=", "GIT_CONFIG_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1"}
	return objects{git: git, dir: dir, files: filesIn(dir, os.ReadFile), env: env}, true
}

// complete reports whether the repository has these objects, and all that they lead to.
func (o objects) complete(ids []string) bool {
	return o.lists(ids, "--objects", "--missing=allow-promisor", "--stdin", "--not", "--all")
}

// lists reports whether `git rev-list` succeeds, given ids as its input.
func (o objects) lists(ids []string, options ...string) bool {
	// rev-list starts no hook, filter or pager, and with no protocol allowed it fetches nothing.
	command := exec.Command(o.git, "--git-dir="+o.dir, "-c", "core.fsmonitor=false", "-c", "core.commitGraph=false",
		"rev-list", "--quiet")
	command.Args = append(command.Args, options...)
	command.Env = o.env
	command.Stdin = strings.NewReader(strings.Join(append(slices.Clone(ids), ""), "\n"))
	_, refused := errors.AsType[*exec.ExitError](command.Run())
	return !refused
}
