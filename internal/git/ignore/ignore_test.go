package ignore

import (
	"os"
	"path/filepath"
	"testing"
)

func repository(t *testing.T) string {
	root := t.TempDir()
	for name, text := range map[string]string{
		".git/info/exclude": "private\n",
		".gitignore":        "\ufeff*.log\r\n\r\nbuild/\r\n/top\r\n",
		"sub/.gitignore":    "!keep.log\n!build/\nlocal\n",
		"build/.gitignore":  "!a\n",
		"sub/build/a":       "",
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func ignored(root, name string) bool {
	return NewTree(root, os.ReadFile).Ignored(filepath.Join(root, name), false)
}

func TestNestedFilesOverrideAndBOMAndCRLFDoNotMatter(t *testing.T) {
	root := repository(t)
	for path, want := range map[string]bool{
		"a.log": true, "top": true, "build/a": true, "sub/private": true, "sub/a.log": true, "sub/local": true,
		"a": false, "local": false, "sub/top": false, "sub/keep.log": false, "sub/build/a": false,
	} {
		if got := ignored(root, path); got != want {
			t.Errorf("%s: ignored is %v", path, got)
		}
	}
}

func TestWalkInheritsRulesUnlessItStartsInAnIgnoredDirectory(t *testing.T) {
	root := repository(t)
	if !ignored(filepath.Join(root, "sub"), "a.log") || ignored(filepath.Join(root, "build"), "a.log") {
		t.Error("wrong rules from above")
	}
}
