package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/belay/belay/policy"
)

// KeepMode sets [permission] mode in the user's config.toml, changing no other byte, and returns that file's path.
func KeepMode(belayHome string, mode policy.Mode) (string, error) {
	return editUserFile(belayHome, userEdit{
		apply:  func(text []byte) ([]byte, error) { return withMode(text, mode), nil },
		holds:  func(s *Settings) bool { return s.Permission.Mode == mode },
		byHand: fmt.Sprintf("set mode = %q under [permission]", mode),
	})
}

// KeepRule adds a rule to the end of the user's config.toml, changing no other byte, and returns that file's path.
func KeepRule(belayHome string, rule policy.Rule) (string, error) {
	same := func(other policy.Rule) bool { return other.String() == rule.String() && other.Action == rule.Action }
	return editUserFile(belayHome, userEdit{
		apply: func(text []byte) ([]byte, error) {
			addition, err := ruleBlock(rule, text)
			return slices.Concat(text, addition), err
		},
		holds:  func(s *Settings) bool { return slices.ContainsFunc(s.Rules, same) },
		byHand: fmt.Sprintf("add %s by hand", rule),
	})
}

// userEdit is a change to the text of the user's config.
type userEdit struct {
	apply func(text []byte) ([]byte, error)
	// holds reports whether settings have what the edit is for.
	holds  func(*Settings) bool
	byHand string
}

// editUserFile writes an edit only if the result reads back as it was meant.
func editUserFile(belayHome string, edit userEdit) (string, error) {
	path := filepath.Join(belayHome, "config.toml")
	return path, locked(belayHome, func() error {
		text, _, err := readText(path)
		if err != nil {
			return err
		}
		before, err := parseUserFile(path, text)
		if err != nil || edit.holds(before) {
			return err
		}
		stored, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		changed, err := edit.apply(text)
		if err != nil {
			return err
		}
		byteOrderMark, isUTF8 := bytes.CutSuffix(stored, text)
		if after, err := parseUserFile(path, changed); err != nil || !edit.holds(after) || !isUTF8 {
			return fmt.Errorf("%s is written in a form that Belay cannot add to: %s", path, edit.byHand)
		}
		return replaceUserFile(path, slices.Concat(byteOrderMark, changed))
	})
}

func parseUserFile(path string, text []byte) (*Settings, error) {
	l := newLoader(Sources{})
	file, err := l.parse(source{path: path, scope: policy.User, parse: (*layer).toml}, text)
	if err != nil {
		return nil, err
	}
	for _, c := range file.changes {
		c.apply(l.settings)
	}
	return l.settings, nil
}

// replaceUserFile keeps the file's permissions, and the link by which many keep it among their dotfiles.
func replaceUserFile(path string, data []byte) error {
	permissions := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		permissions = info.Mode().Perm()
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return replaceFile(path, data, permissions)
}

// withMode returns a config's text with the mode's value replaced, or with a line for it in the right place.
func withMode(text []byte, mode policy.Mode) []byte {
	newline := "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		newline = "\r\n"
	}
	value := strconv.Quote(string(mode))
	splice := func(from, to int, addition string) []byte {
		return slices.Concat(text[:from], []byte(addition), text[to:])
	}
	// closeLine is what must come first in an addition at the end of the text.
	closeLine := ""
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		closeLine = newline
	}

	var parser unstable.Parser
	parser.Reset(text)
	var added []byte
	table := ""
	for parser.NextExpression() {
		e := parser.Expression()
		key, offset := dottedKey(e)
		switch {
		case e.Kind != unstable.KeyValue:
			table = key + "."
			if key != "permission" {
				continue
			}
			added = splice(len(text), len(text), closeLine+"mode = "+value+newline)
			if length := bytes.IndexByte(text[offset:], '\n'); length >= 0 {
				added = splice(offset+length+1, offset+length+1, "mode = "+value+newline)
			}
		case table+key == "permission.mode":
			raw := e.Value().Raw
			return splice(int(raw.Offset), int(raw.Offset+raw.Length), value)
		case table == "" && strings.HasPrefix(key, "permission."):
			added = splice(offset, offset, "permission.mode = "+value+newline)
		}
	}
	if added != nil {
		return added
	}
	if len(text) > 0 {
		closeLine += newline
	}
	return splice(len(text), len(text), closeLine+"[permission]"+newline+"mode = "+value+newline)
}

// dottedKey returns the key of a table or pair in lower case, and where it starts.
func dottedKey(n *unstable.Node) (key string, offset int) {
	var names []string
	for it := n.Key(); it.Next(); {
		if names == nil {
			offset = int(it.Node().Raw.Offset)
		}
		names = append(names, strings.ToLower(string(it.Node().Data)))
	}
	return strings.Join(names, "."), offset
}
