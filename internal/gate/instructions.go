package gate

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/frontmatter"
	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/internal/workspace"
)

const maxInstructions = 256 << 10

// ReadInstructions reads an instruction file for the system prompt. One that
// came with a repository cannot be a link to what lies outside root or is denied.
func (g *Gate) ReadInstructions(root, path string) (string, error) {
	target := shell.Resolve(path)
	usersOwn := root == g.setup.Home.Dir
	if usersOwn {
		root = filepath.Dir(target)
	}
	file, size, err := workspace.OpenWithin(root, target)
	if err != nil {
		return "", err
	}
	defer file.Close()
	rules := g.policy.Load()
	switch {
	case !fspath.Within(target, root):
		return "", errors.New("it is a link that leads out of the project")
	case !usersOwn && (rules.ReadDenied(path) || rules.ReadDenied(target)):
		return "", errors.New("a rule denies reading it")
	case size > maxInstructions:
		return "", fmt.Errorf("it is over %d KiB; move the details into files that it names", maxInstructions>>10)
	}
	data, err := io.ReadAll(io.LimitReader(file, maxInstructions))
	if err != nil {
		return "", err
	}
	text, err := g.Wasm().Text(data)
	return g.Redact(strings.TrimSpace(text)), err
}

// FindExtensions reads the files of skills and sub-agents, in the Wasm sandbox if that is in use.
func (g *Gate) FindExtensions() setup.Extensions {
	return g.setup.FindExtensions(func(file []byte) (frontmatter.Document, error) { return g.Wasm().FrontMatter(file) })
}
