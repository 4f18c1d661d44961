package gate

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/internal/workspace/internal/files"
)

const maxInstructions = 256 << 10

// ReadInstructions reads an instruction file for the system prompt. One that
// came with a repository cannot be a link to what lies outside root or is denied.
func (g *Gate) ReadInstructions(root, path string) (string, error) {
	target, own := shell.Resolve(path), root == g.cfg.Log.Home.Dir
	if own {
		root = filepath.Dir(target)
	}
	file, size, err := files.Tree{Roots: []string{root}}.Open(target)
	if err != nil {
		return "", err
	}
	defer file.Close()
	switch rules := g.rules.Load(); {
	case !fspath.Within(target, root):
		return "", errors.New("it is a link that leads out of the project")
	case !own && (rules.ReadDenied(path) || rules.ReadDenied(target)):
		return "", errors.New("a rule denies reading it")
	case size > maxInstructions:
		return "", fmt.Errorf("it is over %d KiB; move the details into files that it names", maxInstructions>>10)
	}
	data, err := io.ReadAll(io.LimitReader(file, maxInstructions))
	if err != nil {
		return "", err
	}
	text, err := g.Guest().Text(data)
	return g.Redact(strings.TrimSpace(text)), err
}
