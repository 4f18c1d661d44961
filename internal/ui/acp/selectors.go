package acp

import (
	"context"

	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/ui/commands"
	"github.com/belay/belay/policy"
)

func (t *thread) modeState() *wire.SessionModeState {
	state := &wire.SessionModeState{CurrentModeId: wire.SessionModeId(t.Agent.Status().Mode)}
	for _, mode := range t.AvailableModes() {
		offered := wire.SessionMode{Id: wire.SessionModeId(mode.ID), Name: mode.Title, Description: &mode.About}
		state.AvailableModes = append(state.AvailableModes, offered)
	}
	return state
}

// selectors offer the mode again, since clients that know config options ignore modes, and the provider's models.
func (t *thread) selectors() []wire.SessionConfigOption {
	status := t.Agent.Status()
	var modes, models wire.SessionConfigSelectOptionsUngrouped
	for _, mode := range t.AvailableModes() {
		id := wire.SessionConfigValueId(mode.ID)
		modes = append(modes, wire.SessionConfigSelectOption{Value: id, Name: mode.Title, Description: &mode.About})
	}
	sameProvider, _ := commands.ModelsBeside(status.Model)
	for _, info := range sameProvider {
		id := wire.SessionConfigValueId(info.Name)
		models = append(models, wire.SessionConfigSelectOption{Value: id, Name: info.Name})
	}
	return []wire.SessionConfigOption{
		selector(wire.SessionConfigOptionCategoryMode, "Mode", string(status.Mode), modes),
		selector(wire.SessionConfigOptionCategoryModel, "Model", status.Model.Name, models),
	}
}

func selector(
	category wire.SessionConfigOptionCategory, name, current string, options wire.SessionConfigSelectOptionsUngrouped,
) wire.SessionConfigOption {
	return wire.SessionConfigOption{Select: &wire.SessionConfigOptionSelect{
		Type:         "select",
		Id:           wire.SessionConfigId(category),
		Category:     &category,
		Name:         name,
		CurrentValue: wire.SessionConfigValueId(current),
		Options:      wire.SessionConfigSelectOptions{Ungrouped: &options},
	}}
}

func (t *thread) setModeByName(name string) error {
	mode, err := policy.ParseMode(name)
	if err == nil {
		err = t.SetMode(mode)
	}
	if err != nil {
		return refusal(codeInvalid, "%v", err)
	}
	t.updateSelectors()
	return nil
}

// updateSelectors brings the client's selectors up to date.
func (t *thread) updateSelectors() {
	t.mu.Lock()
	defer t.mu.Unlock()
	status := t.Agent.Status()
	if status.Mode != t.sentMode {
		update := &wire.SessionCurrentModeUpdate{CurrentModeId: wire.SessionModeId(status.Mode)}
		t.send(wire.SessionUpdate{CurrentModeUpdate: update})
	}
	if status.Mode != t.sentMode || status.Model.Name != t.sentModel {
		t.send(wire.SessionUpdate{ConfigOptionUpdate: &wire.SessionConfigOptionUpdate{ConfigOptions: t.selectors()}})
	}
	t.sentMode = status.Mode
	t.sentModel = status.Model.Name
}

// SetSessionMode changes the mode, during a turn too.
func (c *connection) SetSessionMode(
	_ context.Context, r wire.SetSessionModeRequest,
) (wire.SetSessionModeResponse, error) {
	t, err := c.thread(r.SessionId)
	if err != nil {
		return wire.SetSessionModeResponse{}, err
	}
	return wire.SetSessionModeResponse{}, t.setModeByName(string(r.ModeId))
}

// SetSessionConfigOption changes the mode or the model.
func (c *connection) SetSessionConfigOption(
	_ context.Context, r wire.SetSessionConfigOptionRequest,
) (response wire.SetSessionConfigOptionResponse, err error) {
	unknown := refusal(codeInvalid, "the options are mode and model, and each takes a value's id")
	if r.ValueId == nil {
		return response, unknown
	}
	t, err := c.thread(r.ValueId.SessionId)
	if err != nil {
		return response, err
	}
	switch value := string(r.ValueId.Value); wire.SessionConfigOptionCategory(r.ValueId.ConfigId) {
	case wire.SessionConfigOptionCategoryMode:
		err = t.setModeByName(value)
	case wire.SessionConfigOptionCategoryModel:
		err = t.asRefusal(t.Agent.SetModel(value))
	default:
		err = unknown
	}
	return wire.SetSessionConfigOptionResponse{ConfigOptions: t.selectors()}, err
}
