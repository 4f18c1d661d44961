package belay

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/loop"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/shell"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/gate"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

const (
	defaultMaxSteps = 200
	defaultProfile  = "workspace-write"
)

func (a *Agent) getenv(name string) string {
	for _, variable := range slices.Backward(a.place.Environ) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

func directory(base, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory that can be opened; check the path", path)
	}
	return shell.Resolve(path), nil
}

// locate works out the session's directories.
func (a *Agent) locate() (err error) {
	if a.place.Environ = slices.Clone(a.options.Env); a.options.Env == nil {
		a.place.Environ = os.Environ()
	}
	dir, err := filepath.Abs(a.options.Dir)
	if err != nil {
		return err
	}
	if a.place.Dir, err = directory("", dir); err != nil {
		return err
	}
	if a.options.Home == "" {
		a.options.Home, err = store.DefaultDir(a.getenv)
	} else {
		a.options.Home, err = filepath.Abs(a.options.Home)
	}
	if err != nil {
		return err
	}
	a.options.Home = shell.Resolve(a.options.Home)
	if home := store.UserHome(a.getenv); home != "" {
		a.place.UserHome = shell.Resolve(home)
	}
	a.place.Temp = shell.Resolve(cmp.Or(a.getenv("TMPDIR"), os.TempDir()))
	return nil
}

func (a *Agent) sources() config.Sources {
	return config.Sources{
		Dir: a.place.Dir, BelayHome: a.options.Home, UserHome: a.place.UserHome,
		ManagedDirs: config.ManagedDirs(), TrustProject: a.options.TrustProject,
	}
}

// loadSettings reads the settings and lays the options over them.
func (a *Agent) loadSettings() (err error) {
	options := &a.options
	if options.LoadSettings {
		a.settings, err = config.Load(a.sources())
	} else {
		a.settings = &config.Settings{ProjectRoot: config.ProjectRoot(a.place.Dir)}
		a.settings.Required, err = config.LoadManaged(config.ManagedDirs())
		a.settings.Rules, a.settings.Permission.Speculate = a.settings.Required.Rules, true
	}
	if err != nil {
		return err
	}
	if !(options.MaxCost >= 0) || math.IsInf(options.MaxCost, 0) || options.MaxSteps < 0 {
		return errors.New("the cost ceiling and the step limit must be positive numbers")
	}
	s := a.settings
	s.MaxCost, s.MaxSteps = cmp.Or(options.MaxCost, s.MaxCost), cmp.Or(options.MaxSteps, s.MaxSteps, defaultMaxSteps)
	s.Permission.Precedence = cmp.Or(options.Precedence, s.Permission.Precedence)
	s.Permission.Speculate = s.Permission.Speculate && options.Speculate
	s.Permission.DisableBypass = s.Permission.DisableBypass || s.Required.DisableBypass
	s.Guard.Canaries = append(s.Guard.Canaries, options.Canaries...)
	a.notices = append(a.notices, s.Notices...)
	a.rules, a.autoAllow = slices.Concat(s.Rules, fromHost(options.Rules)), s.Sandbox.AutoAllow
	a.notices = append(a.notices, config.Misses(a.rules, s.ProjectRoot)...)

	if a.mode, err = policy.ParseMode(string(cmp.Or(options.Mode, s.Permission.Mode, policy.Default))); err != nil {
		return err
	}
	if err := a.permits(a.mode); err != nil && options.Mode != "" {
		return err
	} else if err != nil {
		a.mode, a.notices = policy.Default, append(a.notices, err.Error())
	}

	a.place.Roots = []string{a.place.Dir}
	for _, added := range slices.Concat(options.AddDirs, s.Permission.AdditionalDirs) {
		dir, err := directory(a.place.Dir, added)
		if err != nil {
			return err
		}
		if !slices.Contains(a.place.Roots, dir) {
			a.place.Roots = append(a.place.Roots, dir)
		}
	}
	return nil
}

// chooseProfile returns the sandbox profile, and whether somebody asked for it.
func (a *Agent) chooseProfile(resumed string) (profile string, required bool) {
	managed, sandbox := a.settings.Required, a.settings.Sandbox
	usual := cmp.Or(a.getenv("BELAY_SANDBOX"), sandbox.Profile)
	if sandbox.Strategy == "off" || sandbox.Strategy == gate.Wasm {
		usual = cmp.Or(a.getenv("BELAY_SANDBOX"), sandbox.Strategy)
	}
	switch asked := cmp.Or(a.options.Sandbox, resumed, usual); {
	case managed.SandboxProfile != "":
		if asked != "" && asked != managed.SandboxProfile {
			a.notices = append(a.notices, fmt.Sprintf("The sandbox is %s, not %s: %s requires that.", managed.SandboxProfile, asked, managed.ProfileSource))
		}
		return managed.SandboxProfile, true
	case a.options.Sandbox != "":
		return asked, true
	case resumed != "" && resumed != cmp.Or(usual, defaultProfile):
		a.notices = append(a.notices, fmt.Sprintf("This session keeps its sandbox, %s. --sandbox changes it.", plain.Line(resumed, 40)))
		return resumed, true
	}
	return cmp.Or(usual, defaultProfile), usual != ""
}

// assemble builds the gate and the loop, and takes up where a resumed session stopped.
func (a *Agent) assemble() error {
	before, err := a.lookBack()
	if err != nil {
		return err
	}
	if err := a.chooseModel(before.settings.Model); err != nil {
		return err
	}
	if a.options.MaxCost == 0 && before.settings.MaxCost > 0 {
		a.settings.MaxCost = before.settings.MaxCost // leaving a flag out must not lift a ceiling
	}
	var required bool
	a.profile, required = a.chooseProfile(before.settings.Sandbox)
	if a.profile == gate.Wasm && a.options.NoWasm && a.options.Sandbox == "" {
		required = false // the option outranks the settings
	}
	cfg := gate.Config{
		Place: a.place, Settings: a.settings, Log: a.log, Profile: a.profile, ProfileRequired: required, NoWasm: a.options.NoWasm, LastCall: before.lastCall, Player: a.player,
		SearchKey: a.getenv(searchKeyVariable),
		Tools:     a.tools, Classify: a.classify, Delegate: a.delegate, PlanApproved: a.leavePlan,
		Output: func(call int, text string) { a.events.emit(OutputEvent{Call: call, Text: text}) },
	}
	for _, name := range a.keyVariables() {
		cfg.ProviderKeys = append(cfg.ProviderKeys, a.getenv(name))
	}
	if a.options.Approve != nil {
		cfg.Ask = a.ask
	}
	if a.gate, err = gate.New(cfg); err != nil {
		return err
	}
	if err := a.gatherTools(); err != nil {
		return err
	}
	if err := a.applyPolicy(a.mode, a.rules, a.autoAllow); err != nil {
		return err
	}
	if a.ledger, err = loop.NewLedger(a.settings.MaxCost, before.spent, a.record); err != nil {
		return err
	}
	if a.model.Provider != nil {
		if err := a.ledger.Admit(a.model.Info); err != nil {
			return err
		}
	}
	a.caller, a.user = a.gate.NewCaller(), a.gate.NewCaller()
	a.main = a.newLoop(a.caller, a.model)
	a.main.BeforeStep = a.beforeStep
	a.log.Observe = func(entry session.Entry) { a.events.emit(EntryEvent{entry}) }
	if a.resumed {
		if err := a.resume(); err != nil {
			return err
		}
	}
	a.startServers()
	return nil
}
