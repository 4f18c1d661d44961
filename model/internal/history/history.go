// Package history turns a stored conversation into one that every API accepts.
package history

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/model"
)

// The shortest limits among the APIs.
const (
	maxID   = 40
	maxName = 64
)

// Tidy returns the request's messages with alternating roles, results first and named
// after their calls, arguments that are JSON objects, and no blank text. What another
// model wrote loses its reasoning and seals, and gets ids that any API takes.
// signed says whether reasoning without a seal is dropped too.
//
// A message's form depends only on those before it, so prompt caches keep hitting.
func Tidy(req model.Request, signed bool) []model.Message {
	count := 0
	for _, m := range req.Messages {
		count += len(m.Blocks)
	}
	t := tidier{signed: signed, blocks: make([]model.Block, 0, count), used: make(map[string]bool, count/2)}
	messages := make([]model.Message, 0, len(req.Messages))
	start := 0 // where the last message's blocks begin
	for _, m := range req.Messages {
		before := len(t.blocks)
		if m.Role == model.Assistant {
			t.addAssistant(m.Blocks, req.Origin != "" && m.Origin == req.Origin)
		} else {
			t.addUser(m.Blocks)
		}
		if len(t.blocks) == before {
			continue
		}
		if len(messages) == 0 || messages[len(messages)-1].Role != m.Role {
			messages, start = append(messages, model.Message{Role: m.Role, Origin: m.Origin}), before
		}
		messages[len(messages)-1].Blocks = t.blocks[start:]
	}
	for _, m := range messages {
		if m.Role == model.User && len(m.Blocks) > 1 {
			slices.SortStableFunc(m.Blocks, func(a, b model.Block) int { return rank(a) - rank(b) })
		}
	}
	return messages
}

func rank(b model.Block) int {
	if b.Type == model.Result {
		return 0
	}
	return 1
}

type tidier struct {
	signed bool
	blocks []model.Block
	used   map[string]bool // call ids sent so far
	open   []openCall
}

// openCall is a call that waits for its result.
type openCall struct{ storedID, id, name string }

func (t *tidier) addAssistant(blocks []model.Block, own bool) {
	start := len(t.blocks)
	for _, b := range blocks {
		if !own {
			b.Signature, b.Opaque = "", nil
		}
		switch b.Type {
		case model.Thinking:
			if !own || t.signed && b.Signature == "" && len(b.Opaque) == 0 {
				continue
			}
		case model.Call:
			b = t.call(b, own)
		default:
			if b.Type != model.Text || blank(b.Text) {
				continue
			}
		}
		t.blocks = append(t.blocks, b)
	}
	// Reasoning that led to nothing was cut short.
	for len(t.blocks) > start && t.blocks[len(t.blocks)-1].Type == model.Thinking {
		t.blocks = t.blocks[:len(t.blocks)-1]
	}
}

func (t *tidier) call(b model.Block, own bool) model.Block {
	storedID := b.ID
	// A model's own ids stay, since some read meaning into them.
	if b.ID == "" || !own && (!plain(b.ID, maxID) || t.used[b.ID]) {
		sum := sha256.Sum256([]byte(b.ID + "/" + strconv.Itoa(len(t.blocks))))
		b.ID = "call_" + hex.EncodeToString(sum[:12])
	}
	t.used[b.ID] = true
	if !plain(b.Name, maxName) {
		b.Name = "invalid_tool_name"
	}
	if !strings.HasPrefix(strings.TrimSpace(b.Args), "{") || !json.Valid([]byte(b.Args)) {
		b.Args = "{}"
	}
	t.open = append(t.open, openCall{storedID, b.ID, b.Name})
	return b
}

func (t *tidier) addUser(blocks []model.Block) {
	for _, b := range blocks {
		switch {
		case b.Type == model.Result:
			if i := slices.IndexFunc(t.open, func(c openCall) bool { return c.storedID == b.ID }); i >= 0 {
				b.ID, b.Name = t.open[i].id, t.open[i].name
				t.open = slices.Delete(t.open, i, i+1)
			}
			if blank(b.Text) {
				b.Text = "(no text)"
			}
		case b.Type == model.Text && !blank(b.Text), b.Type == model.Image && len(b.Images) > 0:
		default:
			continue
		}
		t.blocks = append(t.blocks, b)
	}
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

func plain(s string, limit int) bool {
	return s != "" && len(s) <= limit && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	})
}

// NewID makes up an id for a call that came without one.
func NewID() string { return "call_" + rand.Text() }

// Schema returns a tool's schema, or that of no arguments.
func Schema(tool model.Tool) string {
	return cmp.Or(string(tool.Schema), `{"type":"object","properties":{}}`)
}
