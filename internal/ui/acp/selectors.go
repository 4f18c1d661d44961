package acp

import (
	"context"
	"strings"

	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/ui/controls"
	"github.com/belay/belay/model"
	"github.com/belay/belay/policy"
)

// modes are those that this client may choose.
func (t *thread) modes() (modes []wire.SessionMode) {
	status := t.agent.Status()
	for _, m := range controls.Modes {
		if locked := m.ID == policy.Bypass && status.BypassLocked; m.ID == status.Mode || !locked && t.mayChoose(m.ID) {
			modes = append(modes, wire.SessionMode{Id: wire.SessionModeId(m.ID), Name: m.Title, Description: &m.About})
		}
	}
	return modes
}

// mayChoose keeps a client that may not loosen a session from bypass, and within a mode that asks it nothing.
func (t *thread) mayChoose(id policy.Mode) bool {
	if t.host.AllowBypass || id == t.firstMode || id == policy.ReadOnly {
		return true
	}
	return id != policy.Bypass && t.firstMode != policy.ReadOnly && t.firstMode != policy.DontAsk
}

func (t *thread) modeState() *wire.SessionModeState {
	return &wire.SessionModeState{CurrentModeId: wire.SessionModeId(t.agent.Status().Mode), AvailableModes: t.modes()}
}

// selectors offer the mode again, since clients that know config options ignore modes, and the provider's models.
func (t *thread) selectors() []wire.SessionConfigOption {
	status := t.agent.Status()
	var modes wire.SessionConfigSelectOptionsUngrouped
	for _, m := range t.modes() {
		modes = append(modes, wire.SessionConfigSelectOption{Value: wire.SessionConfigValueId(m.Id), Name: m.Name, Description: m.Description})
	}
	current := status.Model.Name
	provider, _, _ := strings.Cut(current, "/")
	models := wire.SessionConfigSelectOptionsUngrouped{{Value: wire.SessionConfigValueId(current), Name: current}}
	for _, info := range model.Catalog() {
		if strings.HasPrefix(info.Name, provider+"/") && info.Name != current {
			models = append(models, wire.SessionConfigSelectOption{Value: wire.SessionConfigValueId(info.Name), Name: info.Name})
		}
	}
	selector := func(category wire.SessionConfigOptionCategory, name, value string, options *wire.SessionConfigSelectOptionsUngrouped) wire.SessionConfigOption {
		return wire.SessionConfigOption{Select: &wire.SessionConfigOptionSelect{
			Type: "select", Id: wire.SessionConfigId(category), Category: &category, Name: name,
			CurrentValue: wire.SessionConfigValueId(value), Options: wire.SessionConfigSelectOptions{Ungrouped: options},
		}}
	}
	return []wire.SessionConfigOption{
		selector(wire.SessionConfigOptionCategoryMode, "Mode", string(status.Mode), &modes),
		selector(wire.SessionConfigOptionCategoryModel, "Model", current, &models),
	}
}

func (t *thread) setMode(name string) error {
	id, err := policy.ParseMode(name)
	if err == nil && !t.mayChoose(id) {
		return refusal(codeInvalid, "this server does not let a client choose %s; it would have to be started with --allow-client-bypass", id)
	}
	if err == nil {
		err = t.agent.SetMode(id)
	}
	if err != nil {
		return refusal(codeInvalid, "%v", err)
	}
	t.tellSettings()
	return nil
}

// tellSettings brings the client's selectors up to date.
func (t *thread) tellSettings() {
	t.mu.Lock()
	defer t.mu.Unlock()
	status := t.agent.Status()
	if status.Mode != t.toldMode {
		t.send(wire.SessionUpdate{CurrentModeUpdate: &wire.SessionCurrentModeUpdate{CurrentModeId: wire.SessionModeId(status.Mode)}})
	}
	if status.Mode != t.toldMode || status.Model.Name != t.toldModel {
		t.send(wire.SessionUpdate{ConfigOptionUpdate: &wire.SessionConfigOptionUpdate{ConfigOptions: t.selectors()}})
	}
	t.toldMode, t.toldModel = status.Mode, status.Model.Name
}

// SetSessionMode changes the mode, during a turn too.
func (c *connection) SetSessionMode(_ context.Context, r wire.SetSessionModeRequest) (wire.SetSessionModeResponse, error) {
	t, err := c.thread(r.SessionId)
	if err == nil {
		err = t.setMode(string(r.ModeId))
	}
	return wire.SetSessionModeResponse{}, err
}

// SetSessionConfigOption changes the mode or the model.
func (c *connection) SetSessionConfigOption(_ context.Context, r wire.SetSessionConfigOptionRequest) (response wire.SetSessionConfigOptionResponse, err error) {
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
		err = t.setMode(value)
	case wire.SessionConfigOptionCategoryModel:
		err = t.failure(t.agent.SetModel(value))
	default:
		err = unknown
	}
	return wire.SetSessionConfigOptionResponse{ConfigOptions: t.selectors()}, err
}
