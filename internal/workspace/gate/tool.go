package gate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Class says how a tool's calls are scheduled and what can be promised of them.
type Class int

// The classes of tool.
const (
	// Acts changes or sends something. Its calls run one at a time.
	Acts Class = iota
	// Reads changes nothing. Its calls run in parallel, and may be thrown away.
	Reads
	// Edits only writes files through its handle. It runs against a draft,
	// which can be shown before approval and thrown away.
	Edits
	// Delegates starts a sub-agent. Its calls run in parallel.
	Delegates
)

// Intent is what a call declares that it will do.
type Intent struct {
	Subject       string
	Reads, Writes []string // paths, relative to the launch directory or absolute
	Command       string
	Escalate      bool // run Command outside the sandbox
	Background    bool
	URL           string

	replaces []string // clean absolute paths that are written without following any link
}

// Output is what a call returns.
type Output struct {
	Text   string
	Images []model.Picture
	Todos  []session.Todo
	Failed bool
}

// Spec declares a tool whose arguments decode into A.
type Spec[A any] struct {
	model.Tool
	Class Class
	// Foreign marks code that Belay neither confines nor captures: MCP and custom tools.
	Foreign bool
	// Untrusted marks results that come from outside.
	Untrusted bool
	// Browses marks a tool that is meant to be given the names that its own results list, which is then no taint.
	Browses bool
	// Validate, if set, checks the arguments in place of the schema's list of required ones.
	Validate func(args []byte) error

	Effects func(args A) (Intent, error)
	Perform func(ctx context.Context, h *Handle, args A) (Output, error)
}

// Tool is a declared tool. Only the gate can run it.
type Tool struct {
	shown     model.Tool
	class     Class
	foreign   bool
	untrusted bool
	browses   bool
	prepare   func(args string) (prepared, error)
}

// prepared is a call whose arguments have been decoded.
type prepared struct {
	intent Intent
	// args are the arguments as understood. Hooks and guards see these, so that a
	// repeated or differently spelt key cannot show them one thing and run another.
	args    json.RawMessage
	perform func(context.Context, *Handle) (Output, error)
}

// Name is the name that the model calls the tool by.
func (t Tool) Name() string { return t.shown.Name }

// Declare makes a tool.
func Declare[A any](spec Spec[A]) Tool {
	validate := spec.Validate
	if validate == nil {
		validate = func(args []byte) error { return checkRequired(spec.Schema, args) }
	}
	prepare := func(text string) (prepared, error) {
		raw := []byte(cmp.Or(strings.TrimSpace(text), "{}"))
		var args A
		err := json.Unmarshal(raw, &args)
		if err == nil {
			err = validate(raw)
		}
		if err != nil {
			return prepared{}, badArguments(spec.Name, err)
		}
		intent, err := spec.Effects(args)
		if err != nil {
			return prepared{}, err
		}
		var understood bytes.Buffer
		encoder := json.NewEncoder(&understood)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(args); err != nil {
			return prepared{}, err
		}
		perform := func(ctx context.Context, h *Handle) (Output, error) { return spec.Perform(ctx, h, args) }
		return prepared{intent, bytes.TrimSpace(understood.Bytes()), perform}, nil
	}
	return Tool{spec.Tool, spec.Class, spec.Foreign, spec.Untrusted, spec.Browses, prepare}
}

func checkRequired(schema json.RawMessage, args []byte) error {
	var given map[string]json.RawMessage
	if json.Unmarshal(args, &given) != nil || given == nil {
		return errors.New("they must be a JSON object")
	}
	var wanted struct{ Required []string }
	_ = json.Unmarshal(schema, &wanted) // an MCP server's odd schema is its own to check
	for _, name := range wanted.Required {
		if _, ok := given[name]; !ok {
			return fmt.Errorf("%q is missing", name)
		}
	}
	return nil
}

func badArguments(tool string, err error) error {
	cause := err.Error()
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field == "" {
		cause = "they must be a JSON object"
	} else if ok {
		kind := mismatch.Type.Kind()
		wanted := map[reflect.Kind]string{reflect.Float64: "number", reflect.Int: "integer", reflect.Bool: "boolean", reflect.Slice: "array", reflect.Struct: "object"}
		cause = fmt.Sprintf("%q must be of type %s, not %s", mismatch.Field, cmp.Or(wanted[kind], kind.String()), mismatch.Value)
	} else if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		cause = "they are not valid JSON, and may have been cut off (" + cause + ")"
	}
	return fmt.Errorf("Invalid arguments for %s: %s. Nothing was run. Send the call again as its schema asks.", tool, cause)
}
