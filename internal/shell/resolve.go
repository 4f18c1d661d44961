package shell

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/pattern"
)

// Resolve returns an absolute path with every link resolved, even if its tail
// does not exist or a link dangles. Pass it uncleaned: link/.. is the parent of
// the link's target, not the directory that holds the link.
func Resolve(path string) string { return resolveFrom("", path) }

// resolveFrom resolves path against dir, which holds no links.
func resolveFrom(dir, path string) string {
	const maxLinks, maxPath = 255, 4096 // beyond either, the system refuses the path too
	for links := 0; path != ""; {
		if volume := filepath.VolumeName(path); volume != "" {
			dir = volume + string(filepath.Separator)
			path = path[len(volume):]
		} else if os.IsPathSeparator(path[0]) {
			dir = filepath.VolumeName(dir) + string(filepath.Separator)
		}
		name, rest, _ := strings.Cut(strings.TrimLeft(filepath.ToSlash(path), "/"), "/")
		next := filepath.Join(dir, name)
		path = strings.TrimLeft(rest, "/")
		if len(next) > maxPath {
			return filepath.Join(next, path)
		}
		if target, err := os.Readlink(next); err == nil && links < maxLinks {
			links++
			path = target + "/" + path
		} else {
			dir = next
		}
	}
	return dir
}

func rooted(path string) bool { return strings.HasPrefix(path, "/") || filepath.IsAbs(path) }

// locate returns the absolute path of name as seen from dir, and where its links lead.
func (w *walker) locate(dir, name string) (path, target string) {
	switch {
	case strings.HasPrefix(name, RunTime), dir == unknownDir && !rooted(name):
		path = "/" + RunTime + "/" + strings.TrimLeft(strings.ReplaceAll(name, "..", RunTime), RunTime)
		return path, path
	case strings.Contains(name, RunTime):
		name = strings.ReplaceAll(name, "..", RunTime) // or cleaning would hide the unknown part
	}
	if rooted(name) {
		path = filepath.Clean(name)
		// These mean one thing to Belay and another to the command.
		if w.noDisk || strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/dev/fd/") ||
			strings.HasPrefix(path, "/dev/std") {
			return path, path
		}
		return path, Resolve(name)
	}
	path = filepath.Join(dir, name)
	if w.noDisk {
		return path, path
	}
	resolved, ok := w.resolved[dir]
	if !ok {
		resolved = Resolve(dir)
		w.resolved[dir] = resolved
	}
	return path, resolveFrom(resolved, name)
}

func (w *walker) isDir(path string) bool {
	if w.noDisk {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// glob returns the names that a pattern matches from dir, as Bash would. It
// gives up, with false, on a pattern that matches too much to check.
func (w *walker) glob(dir, text string) ([]string, bool) {
	const maxEntries = 20_000
	if w.noDisk || dir == unknownDir && !rooted(text) {
		return nil, false
	}
	onDisk := func(name string) string {
		if rooted(name) {
			return name
		}
		return dir + "/" + name
	}
	matches, entries := []string{""}, 0
	segments := strings.Split(text, "/")
	for i, segment := range segments {
		slash := "/"
		if i == len(segments)-1 {
			slash = ""
		}
		var next []string
		if !pattern.HasMeta(segment, 0) {
			for _, m := range matches {
				name := m + unescape(segment) + slash
				if _, err := os.Lstat(onDisk(name)); err == nil {
					next = append(next, name)
				}
			}
			matches = next
			continue
		}
		expr, err := pattern.Regexp(segment, pattern.EntireString)
		if err != nil {
			return nil, false
		}
		re, err := regexp.Compile(expr)
		if err != nil {
			return nil, false
		}
		hidden := strings.HasPrefix(unescape(segment), ".")
		for _, m := range matches {
			list, _ := os.ReadDir(onDisk(m)) // what cannot be listed matches nothing
			entries += len(list) + 1
			if entries > maxEntries || !w.step(len(list)/4) {
				return nil, false
			}
			if hidden && slash != "" && re.MatchString("..") { // before Bash 5.2
				next = append(next, m+"../")
			}
			for _, entry := range list {
				if name := entry.Name(); (hidden || name[0] != '.') && re.MatchString(name) &&
					(slash == "" || !entry.Type().IsRegular()) {
					next = append(next, m+name+slash)
				}
			}
		}
		matches = next
	}
	return matches, true
}

// unescape removes the backslashes of unquoted text.
func unescape(s string) string { return unescapeOnly(s, "") }

// unescapeOnly removes a backslash before any of chars, or before anything if chars is empty.
func unescapeOnly(s, chars string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && (chars == "" || strings.IndexByte(chars, s[i+1]) >= 0) {
			i++
			if s[i] == '\n' {
				continue
			}
		}
		b.WriteByte(s[i])
	}
	return b.String()
}
