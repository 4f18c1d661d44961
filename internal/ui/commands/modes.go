package commands

import (
	"errors"
	"fmt"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/policy"
)

// Mode is a permission mode as a menu shows it.
type Mode struct {
	ID           policy.Mode
	Title, About string
}

// Modes returns all the modes, in a menu's order.
func Modes() []Mode {
	return []Mode{
		{policy.Default, "Ask", "Asks before edits and commands"},
		{policy.AcceptEdits, "Accept edits", "Edits freely, asks before commands"},
		{policy.Reversible, "Reversible", "Asks only about what cannot be undone"},
		{policy.Plan, "Plan", "Reads, then puts a plan to you"},
		{policy.ReadOnly, "Read only", "Reads and searches only"},
		{policy.Auto, "Auto", "Edits freely; a classifier judges the rest"},
		{policy.DontAsk, "Don't ask", "Denies whatever it would ask about"},
		{policy.Bypass, "Always approve", "Allows all that no deny or ask rule stops"},
	}
}

// ModeName is what a person calls a mode.
func ModeName(mode policy.Mode) string {
	if mode == policy.Bypass {
		return "always-approve"
	}
	return string(mode)
}

// DescribeMode names a mode and says what it does.
func DescribeMode(mode policy.Mode) string {
	for _, known := range Modes() {
		if known.ID == mode {
			return fmt.Sprintf("%s mode. %s.", ModeName(mode), known.About)
		}
	}
	return ModeName(mode) + " mode."
}

// AvailableModes returns the mode in force and those that may be chosen.
func (s *Session) AvailableModes() (modes []Mode) {
	status := s.Agent.Status()
	for _, mode := range Modes() {
		locked := mode.ID == policy.Bypass && status.BypassLocked
		permitted := !locked && s.Limits.CheckMode(mode.ID) == nil
		if permitted || mode.ID == status.Mode {
			modes = append(modes, mode)
		}
	}
	return modes
}

// SetMode changes the mode. Front ends use it in place of the agent's, so that a toggle knows where to go back to.
func (s *Session) SetMode(mode policy.Mode) error {
	if err := s.Limits.CheckMode(mode); err != nil {
		return err
	}
	before := s.Agent.Status().Mode
	if err := s.Agent.SetMode(mode); err != nil {
		return err
	}
	// Switching something off must never lead into always-approve.
	if before != policy.Bypass && before != mode {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.modeBeforeToggle = before
	}
	return nil
}

// ToggleTarget returns mode or, if that is in force, the mode before it.
func (s *Session) ToggleTarget(mode policy.Mode) policy.Mode {
	if s.Agent.Status().Mode != mode {
		return mode
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.modeBeforeToggle == "" || s.modeBeforeToggle == mode {
		return policy.Default
	}
	return s.modeBeforeToggle
}

func toggleAuto(in Invocation) error { return switchMode(in, in.ToggleTarget(policy.Auto)) }

func toggleAlwaysApprove(in Invocation) error { return switchMode(in, in.ToggleTarget(policy.Bypass)) }

func changeMode(in Invocation) error {
	if in.Args == "" {
		offerModes(in)
		return nil
	}
	if in.Args == "keep" {
		return keepMode(in)
	}
	mode, err := policy.ParseMode(in.Args)
	if err != nil {
		return err
	}
	return switchMode(in, mode)
}

// HowToKeepMode follows a change to reversible mode.
const HowToKeepMode = "/mode keep starts later sessions in it."

// keepMode writes the mode in force to the user's config.
func keepMode(in Invocation) error {
	mode := in.Agent.Status().Mode
	if mode == policy.Bypass {
		return errors.New("always-approve mode is not kept by a command; set [permission] mode in your config.toml")
	}
	if err := in.Limits.CheckSettingsChange(); err != nil {
		return err
	}
	path, err := config.KeepMode(in.Home.Dir, mode)
	if err != nil {
		return err
	}
	in.Say(fmt.Sprintf("Sessions now start in %s mode, also those of belay -p and of editors. That is set in %s.",
		mode, ShortPath(in.Agent.Status().Dir, path)))
	return nil
}

func switchMode(in Invocation, mode policy.Mode) error {
	if err := in.SetMode(mode); err != nil {
		return err
	}
	switch mode {
	case policy.Bypass:
		in.Warn(DescribeMode(mode) + " /always-approve turns it off.")
	case policy.Reversible:
		in.Say(DescribeMode(mode) + " " + HowToKeepMode)
	default:
		in.Say(DescribeMode(mode))
	}
	return nil
}

func offerModes(in Invocation) {
	current := in.Agent.Status().Mode
	menu := Menu{Title: "Permission mode"}
	rows := []Row{{"Mode", string(current)}}
	for i, mode := range in.AvailableModes() {
		if mode.ID == current {
			menu.Selected = i
		}
		line := "/mode " + string(mode.ID)
		menu.Choices = append(menu.Choices, Choice{Label: ModeName(mode.ID), Hint: mode.About, Line: line})
		rows = append(rows, Row{line, mode.About})
	}
	offerOrShow(in, menu, rows)
}

// offerOrShow offers a menu in the terminal, and shows rows in an editor.
func offerOrShow(in Invocation, menu Menu, rows []Row) {
	if in.Terminal != nil {
		in.Terminal.Offer(menu)
	} else {
		in.Table(rows)
	}
}
