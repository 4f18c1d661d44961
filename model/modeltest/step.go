// Package modeltest is a scripted model for tests and demonstrations, in process or over
// HTTP. It refuses what real APIs refuse, and records what it was asked.
package modeltest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/belay/belay/model"
)

// Step is the answer to one request. In JSON:
//
//	{"text":"Looking.","calls":[{"name":"bash","args":{"command":"ls"}}],"delay":"20ms"}
//	{"status":429,"retry_after":"1s"}
type Step struct {
	Text string `json:"text"`
	// Thinking comes signed, and must come back so with the step's calls.
	Thinking string `json:"thinking"`
	Calls    []Call `json:"calls"`
	// Usage defaults to the request's and the answer's bytes divided by four.
	Usage   model.Usage `json:"usage"`
	NoUsage bool        `json:"no_usage"`
	// Stop defaults to what the calls imply.
	Stop model.Stop `json:"stop"`
	// Delay passes before the answer begins.
	Delay time.Duration `json:"delay"`

	// Status refuses the request with this HTTP status, and Error as the message.
	Status     int           `json:"status"`
	RetryAfter time.Duration `json:"retry_after"`
	// Error, without a Status, is an overload reported in the stream after the content.
	Error string `json:"error"`
	// Cut ends the stream after the content, with no terminal event.
	Cut bool `json:"cut"`
	// Stall goes silent after the content, until the request is cancelled.
	Stall bool `json:"stall"`
}

// broken reports whether the stream lacks its proper end.
func (s Step) broken() bool { return s.Cut || s.Stall || s.Error != "" }

// UnmarshalJSON reads durations such as "1.5s", and refuses unknown keys.
func (s *Step) UnmarshalJSON(data []byte) error {
	type plain Step
	fields := struct {
		*plain
		Delay      string `json:"delay"`
		RetryAfter string `json:"retry_after"`
	}{plain: (*plain)(s)}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&fields); err != nil {
		return err
	}
	var delayErr, retryErr error
	s.Delay, delayErr = time.ParseDuration(cmp.Or(fields.Delay, "0"))
	s.RetryAfter, retryErr = time.ParseDuration(cmp.Or(fields.RetryAfter, "0"))
	return errors.Join(delayErr, retryErr)
}

// Call is a scripted use of a tool.
type Call struct {
	Name string
	// Args is the raw argument text. In JSON it is an object, or a string that holds the
	// text, valid or not.
	Args string
}

// UnmarshalJSON reads {"name":..., "args":...}.
func (c *Call) UnmarshalJSON(data []byte) error {
	var fields struct {
		Name string
		Args json.RawMessage
	}
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	c.Name = fields.Name
	if json.Unmarshal(fields.Args, &c.Args) != nil {
		c.Args = string(fields.Args)
	}
	return nil
}

// ReadSteps reads steps written as JSON, one after another.
func ReadSteps(r io.Reader) ([]Step, error) {
	var steps []Step
	for decoder := json.NewDecoder(r); ; {
		var step Step
		if err := decoder.Decode(&step); errors.Is(err, io.EOF) {
			return steps, nil
		} else if err != nil {
			return nil, fmt.Errorf("step %d: %w", len(steps)+1, err)
		}
		steps = append(steps, step)
	}
}

// Responder chooses the answer to an accepted request. It may be called concurrently.
type Responder func(model.Request) Step

// Script answers with the steps in order, and then refuses.
func Script(steps ...Step) Responder {
	var served atomic.Int64
	return func(model.Request) Step {
		if n := int(served.Add(1)); n <= len(steps) {
			return steps[n-1]
		}
		return Step{Status: http.StatusBadRequest, Error: fmt.Sprintf("the script ran out after %d steps", len(steps))}
	}
}
