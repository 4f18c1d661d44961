package tui

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/ui/tui/style"
)

const (
	maxOffers = 50
	// filesLast is how long a listing of the workspace is used before it is made again.
	filesLast = 5 * time.Second
)

// completion offers commands after a leading / and files after an @.
type completion struct {
	items    []offer
	selected int
	word     string // what an offer replaces

	files, folded []string
	listed        time.Time
	listing       bool
}

type offer struct {
	text, label, hint string
	// whole marks a command that Enter runs at once.
	whole bool
}

func (u *ui) complete() {
	c, before := &u.completion, u.editor.Before()
	c.items, c.selected, c.word = nil, 0, before[strings.LastIndexAny(before, " \n\t")+1:]
	switch {
	case u.agent == nil || u.menu != nil:
	case strings.HasPrefix(c.word, "/") && c.word == u.editor.Text():
		if c.word == "/" {
			u.listSkills()
		}
		c.items = u.commandOffers(strings.ToLower(c.word[1:]))
	case strings.HasPrefix(c.word, "@"):
		u.listFiles()
		for _, file := range c.matches(strings.ToLower(c.word[1:])) {
			text := "@" + file
			if strings.Contains(file, " ") {
				text = `@"` + file + `"`
			}
			c.items = append(c.items, offer{text: text, label: u.transcript.line(file), whole: text == c.word})
		}
	}
}

func (u *ui) commandOffers(typed string) (offers []offer) {
	for _, command := range commands() {
		if strings.HasPrefix(command.name, typed) && (command.about != "" || command.name == typed) {
			offers = append(offers, offer{"/" + command.name, "/" + command.name, command.about, !strings.HasPrefix(command.args, "FILE")})
		}
	}
	for _, skill := range u.skills {
		if strings.Contains(strings.ToLower(skill.Name), typed) {
			offers = append(offers, offer{"/" + skill.Name, "/" + u.transcript.line(skill.Name), u.transcript.line(skill.Description), skill.Name == typed})
		}
	}
	if i := slices.IndexFunc(offers, func(o offer) bool { return o.text == "/"+typed }); i > 0 {
		offers[0], offers[i] = offers[i], offers[0]
	}
	return offers
}

func (u *ui) listSkills() {
	agent := u.agent
	u.aside(func() step {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		skills := agent.Commands(ctx)
		return func() { u.skills = skills }
	})
}

func (u *ui) listFiles() {
	c, agent := &u.completion, u.agent
	if c.listing || time.Since(c.listed) < filesLast {
		return
	}
	c.listing = true
	u.aside(func() step {
		files, err := agent.Files(context.Background())
		folded := make([]string, len(files))
		for i, file := range files {
			folded[i] = strings.ToLower(file)
		}
		return func() {
			first := c.files == nil
			c.files, c.folded, c.listed, c.listing = files, folded, time.Now(), false
			if err != nil {
				u.hint = u.transcript.line(err.Error())
			}
			if first || len(c.items) == 0 {
				u.complete()
			}
		}
	})
}

// matches returns the files that fit typed best: by the start of their name, by a part of their path, by its letters in order.
func (c *completion) matches(typed string) (best []string) {
	type match struct{ rank, index int }
	var found []match
	better := func(a, b match) int {
		return cmp.Or(a.rank-b.rank, len(c.files[a.index])-len(c.files[b.index]), a.index-b.index)
	}
	for i, file := range c.folded {
		m := match{2, i}
		switch {
		case file == typed, strings.HasPrefix(path.Base(file), typed):
			m.rank = 0
		case strings.Contains(file, typed):
			m.rank = 1
		case !hasInOrder(file, typed):
			continue
		}
		if len(found) < maxOffers || better(m, found[maxOffers-1]) < 0 {
			at, _ := slices.BinarySearchFunc(found, m, better)
			found = slices.Insert(found, at, m)[:min(len(found)+1, maxOffers)]
		}
	}
	for _, m := range found {
		best = append(best, c.files[m.index])
	}
	return best
}

func hasInOrder(text, letters string) bool {
	for _, letter := range letters {
		var found bool
		if _, text, found = strings.Cut(text, string(letter)); !found {
			return false
		}
	}
	return true
}

func (u *ui) completionKey(key string) bool {
	c := &u.completion
	if len(c.items) == 0 {
		return false
	}
	switch chosen := c.items[c.selected]; key {
	case "up", "ctrl+p":
		c.selected = (c.selected + len(c.items) - 1) % len(c.items)
	case "down", "ctrl+n":
		c.selected = (c.selected + 1) % len(c.items)
	case "esc":
		c.items = nil
	case "tab", "enter":
		u.editor.Replace(len(c.word), chosen.text+" ")
		if c.items = nil; key == "enter" && chosen.whole {
			u.submit()
		}
	default:
		return false
	}
	return true
}

func (c *completion) view(width, rows int) (lines []string) {
	rows = min(max(rows, 2), 8, len(c.items))
	top := max(c.selected-rows+1, 0)
	for i, item := range c.items[top : top+rows] {
		marker, label := "  ", style.Pad(item.label, 16)
		if top+i == c.selected {
			marker, label = style.Cyan.Of("❯ "), style.Cyan.Of(style.Bold.Of(label))
		}
		lines = append(lines, style.Fit(marker+label+" "+style.Faint.Of(item.hint), width))
	}
	return lines
}
