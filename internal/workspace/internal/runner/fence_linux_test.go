package runner

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestTheFenceFitsAHomeAsPeopleKeepIt(t *testing.T) {
	need(t, "git")
	eachBackend(t, "fenced", func(first *world) {
		for _, layout := range []string{"usual", "home in temp", "dry run"} {
			w := newWorld(first.TB, func(c *Config) { c.Profile, c.Backend = first.Profile, first.Backend })
			w.user(`cd; mkdir -p src/app src/other dotfiles/config/git bin "$OUTSIDE/npm"; ln -s "$OUTSIDE/npm" .npm
				printf '[include]\npath = ~/.gitconfig.local\n[core]\nexcludesfile = ~/ignored\n' >dotfiles/gitconfig
				printf '\xef\xbb\xbf[user]\r\nname = Me\r\n[github]\r\ntoken = dummy\r\n' >.gitconfig.local
				ln -s dotfiles/gitconfig .gitconfig; ln -s dotfiles/config .config; echo '*.log' >ignored
				echo dummy | tee dotfiles/zshrc src/other/f >.config/git/credentials
				printf '#!/bin/sh\necho tool\n' >bin/tool; chmod +x bin/tool; git init -q src/app`)
			w.Dir = filepath.Join(w.UserHome, "src", "app")
			w.Environ = append(w.Environ, w.Environ[0]+":"+w.UserHome+"/bin")
			switch {
			case layout == "home in temp":
				w.Temp = w.base
			case layout == "dry run" && w.Backend == "bubblewrap":
				w.Overlay = filepath.Join(w.BelayHome, "overlay")
			}
			r := w.succeeds(`tool; git config user.name; touch a.log b ~/.npm/cached; git status --porcelain`)
			equal(w, r.output, "tool\nMe\n?? b\n")
			for _, readOnly := range []bool{false, true} {
				const pry = "git config -l; cat ../other/f ~/dotfiles/zshrc ~/.gitconfig.local ~/.config/git/credentials"
				if output := w.exec(Command{Line: pry, ReadOnly: readOnly}).output; strings.Contains(output, "dummy") {
					w.Errorf("%s: %s", layout, output)
				}
			}
			w.refuses("cat ~/src/other/f", "[sandbox] readable")
		}
	})
}

func TestFencedGitSwitchesBranchesThatDifferInProtectedFiles(t *testing.T) {
	need(t, "git")
	eachBackend(t, "fenced", func(w *world) {
		w.user(repository + "; git switch -qc next; mkdir .vscode; echo 1 | tee .vscode/a >.mcp.json; git add .; git commit -qm x")
		w.refuses("echo 2 >.mcp.json", "protects")
		w.git("git switch -q main")
		equal(w, len(w.git("git switch -q next && git branch -qu main").Notices), 0)
		equal(w, w.user("cat .vscode/a .mcp.json; git config branch.next.merge"), "1\n1\nrefs/heads/main\n")
	})
}
