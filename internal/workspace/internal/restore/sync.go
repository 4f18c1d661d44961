package restore

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/belay/belay/session"
)

// manyPaths is the count from which syncing a whole file system is quicker than syncing each path.
const manyPaths = 64

// sync makes the restore survive a power cut, so that the log never calls it finished too early.
func (r *restorer) sync(plan session.Restore) error {
	files := map[string]bool{}
	directories := map[string]bool{}
	for _, s := range r.steps {
		directories[filepath.Dir(s.path)] = true
		if s.wanted.Type == session.TypeFile {
			files[s.path] = true
		}
	}
	for _, git := range plan.Git {
		for _, value := range git.Values {
			path := filepath.Join(r.tree.Abs(git.Dir), value.Name)
			files[path] = true
			directories[filepath.Dir(path)] = true
		}
	}
	if canSyncFileSystem && len(files)+len(directories) > manyPaths {
		return r.syncDirectories(directories, newFileSystemSyncer())
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		parent, name, err := r.dirs.parentOf(path)
		if err == nil {
			err = syncName(parent, name, (*os.File).Sync)
		}
		if !nothingToSync(err) {
			return err
		}
	}
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	return r.syncDirectories(directories, (*os.File).Sync)
}

func (r *restorer) syncDirectories(directories map[string]bool, sync func(*os.File) error) error {
	for _, path := range slices.Sorted(maps.Keys(directories)) {
		dir, err := r.dirs.open(path)
		if err == nil {
			err = syncName(dir, ".", sync)
		}
		if !nothingToSync(err) {
			return err
		}
	}
	return nil
}

func syncName(dir *os.Root, name string, sync func(*os.File) error) error {
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return errors.Join(sync(file), file.Close())
}

// nothingToSync is true of success, of what the restore removed or left, and of file systems without syncing.
func nothingToSync(err error) bool {
	unsupported := errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported)
	return err == nil || isAbsent(err) || errors.Is(err, fs.ErrPermission) || unsupported
}
