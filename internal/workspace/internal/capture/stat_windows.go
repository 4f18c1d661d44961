package capture

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/session"
)

const openPlain = 0

func lstat(path string) (meta, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return meta{}, err
	}
	m := meta{mode: uint32(info.Mode().Perm()), links: 1, size: info.Size(), mtime: info.ModTime().UnixNano()}
	m.ctime = m.mtime
	switch info.Mode().Type() {
	case 0:
		m.kind = session.TypeFile
	case fs.ModeDir:
		m.kind = session.TypeDir
	case fs.ModeSymlink:
		m.kind = session.TypeSymlink
	default:
		return meta{}, nil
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

type directory string

func openDirectory(path string) (directory, error) { return directory(path), nil }

func (directory) close() {}

func (d directory) lstat(name string) (meta, error) { return lstat(filepath.Join(string(d), name)) }
