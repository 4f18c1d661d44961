package belay

import (
	"errors"
	"os"
	"strings"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/gate"
)

// Finding is one thing that works on this machine, or does not.
type Finding struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Diagnose tries what an agent with these options would rely on. It sends no request.
func Diagnose(options Options) []Finding {
	a := &Agent{options: options}
	if err := a.locate(); err != nil {
		return []Finding{finding("directories", "", err)}
	}
	findings := []Finding{finding("home", a.options.Home, writable(a.options.Home))}
	err := a.loadSettings()
	if err != nil {
		a.settings, a.place.Roots = &config.Settings{}, []string{a.place.Dir}
	}
	findings = append(findings, finding("settings", strings.Join(append([]string{plain.Count(len(a.settings.Files), "file")}, a.settings.Files...), ", "), err))
	if len(a.settings.Held) > 0 {
		findings = append(findings, Finding{Name: "trust", Detail: plain.Count(len(a.settings.Held), "setting") + " of this project held back", Fix: "read them with `belay trust --list`, then: belay trust"})
	}
	err = a.chooseModel("")
	findings = append(findings, finding("model", a.model.Info.Name+" (no request was sent)", err))
	for _, check := range gate.Diagnose(a.place, store.At(a.options.Home), a.settings) {
		findings = append(findings, Finding(check))
	}
	return findings
}

func finding(name, detail string, err error) Finding {
	if err == nil {
		return Finding{Name: name, OK: true, Detail: detail}
	}
	detail, fix, _ := strings.Cut(err.Error(), "\n")
	return Finding{Name: name, Detail: detail, Fix: strings.TrimSpace(fix)}
}

func writable(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var probe *os.File
		if probe, err = os.CreateTemp(dir, "probe-"); err == nil {
			return errors.Join(probe.Close(), os.Remove(probe.Name()))
		}
	}
	return errors.Join(err, errors.New("set BELAY_HOME to a directory that you can write"))
}
