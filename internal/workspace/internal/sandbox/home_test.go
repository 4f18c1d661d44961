//go:build unix

package sandbox

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheFenceOpensLittleOfTheHome(t *testing.T) {
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	home := filepath.Join(base, "home")
	for _, dir := range []string{"src/app", "bin", ".cargo/bin", ".config/git", "notes", ".pyenv"} {
		if err := os.MkdirAll(filepath.Join(home, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	s := New(Config{
		Roots:     []string{filepath.Join(home, "src/app")},
		UserHome:  home,
		BelayHome: filepath.Join(base, "belay"),
		Temp:      filepath.Join(base, "tmp"),
		Readable:  []string{filepath.Join(home, "notes")},
		Environ:   []string{"PATH=" + home + "/bin:" + home, "KUBECONFIG=" + base + "/cluster.yaml", "TMPDIR=" + base + "/tmp"},
	})
	for path, want := range map[string]bool{
		"elsewhere/file":               true,
		"home/src/app/main.go":         true,
		"home/bin/tool":                true,
		"home/.pyenv/versions/3/lib":   true,
		"home/.config/git/config":      true,
		"home/notes/today.md":          true,
		"home":                         false,
		"home/src/other/main.go":       false,
		"home/.ssh/id_ed25519":         false,
		"home/.cargo/credentials.toml": false,
		"home/.config/git/credentials": false,
		"cluster.yaml":                 false,
		"belay/config.toml":            false,
	} {
		if got := s.FenceLetsRead(filepath.Join(base, path)); got != want {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
}
