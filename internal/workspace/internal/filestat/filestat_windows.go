package filestat

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/session"
)

// OpenPlain has no flags to add here.
const OpenPlain = 0

// Lstat describes what is at path.
func Lstat(path string) (Info, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Info{}, err
	}
	m := Info{Mode: uint32(info.Mode().Perm()), Links: 1, Size: info.Size(), ModTime: info.ModTime().UnixNano()}
	m.ChangeTime = m.ModTime
	switch info.Mode().Type() {
	case 0:
		m.Type = session.TypeFile
	case fs.ModeDir:
		m.Type = session.TypeDir
	case fs.ModeSymlink:
		m.Type = session.TypeSymlink
	default:
		return Info{}, nil
	}
	return m, nil
}

func readOnce(file string, buf []byte) (int, error) {
	f, err := os.Open(file)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.Read(buf)
}

// Directory is a directory whose entries are to be described.
type Directory string

// OpenDirectory opens a directory, which must be closed.
func OpenDirectory(path string) (Directory, error) { return Directory(path), nil }

// Close releases nothing here.
func (Directory) Close() {}

// Lstat describes an entry of d.
func (d Directory) Lstat(name string) (Info, error) { return Lstat(filepath.Join(string(d), name)) }

// Owner reports that files here have no such owner.
func Owner(fs.FileInfo) (user, group int, ok bool) { return 0, 0, false }
