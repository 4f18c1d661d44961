package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/model"
)

// Classify reads a provider's error body. status is zero for an error inside a stream.
func Classify(status int, body []byte) *model.Error {
	root := gjson.ParseBytes(body)
	if root.IsArray() {
		root = root.Get("0")
	}
	if inner := root.Get("error"); inner.IsObject() {
		root = inner
	}
	text := func(member string) string { return root.Get(member).Str }
	message := cmp.Or(text("message"), text("Message"), text("error"), text("detail"), string(body))
	label := text("type") + " " + text("code") + " " + text("status")
	failure := &model.Error{Status: status, Message: message}
	failure.Kind = kindOf(cmp.Or(status, int(root.Get("code").Int())), strings.ToLower(label+" "+message))
	return failure
}

// kindOf has to read the words, since providers give one status to failures of several kinds.
func kindOf(status int, text string) model.ErrorKind {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
	}
	switch {
	case status == 401, status == 402, status == 403,
		says("insufficient_quota", "credit balance", "api key not valid", "authentication_error", "permission_error"):
		return model.Auth
	case status == 429, says("rate_limit", "throttlingexception", "resource_exhausted"):
		return model.RateLimit
	case status == 413, says("context_length_exceeded", "exceed_context_size", "prompt is too long",
		"input is too long", "maximum context length", "context window", "exceed context limit",
		"maximum prompt length", "exceeds the maximum number of tokens", "reduce the length of the messages"):
		return model.ContextFull
	case status == 404, says("model_not_found", "not_found_error", "model identifier is invalid"):
		return model.NotFound
	case status == 408, status == 409, status >= 500 && status != 501:
		return model.Overloaded
	case says("signature", "encrypted_content", "encrypted content", "redacted_thinking", "reasoning_content",
		"reasoning_details", "of type 'reasoning'", "thinking block", "`thinking` block"):
		return model.Reasoning
	case status >= 400, says("invalid_request", "invalid_prompt", "invalid_argument", "validationexception"):
		return model.Invalid
	}
	return model.Overloaded // the request was accepted, so the trouble is the provider's
}

func retryAfter(header http.Header) time.Duration {
	const longest = 24 * time.Hour
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms > 0 {
		return time.Duration(min(ms*float64(time.Millisecond), float64(longest)))
	}
	if seconds, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds*float64(time.Second), float64(longest)))
	}
	if when, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return min(max(time.Until(when), 0), longest)
	}
	return 0
}

// explain wraps the provider's words in a message that says who failed and what to do next.
func explain(failure model.Error, e model.Endpoint, id string) *model.Error {
	who := e.Provider
	if u, err := url.Parse(e.BaseURL); err == nil && u.Host != "" {
		who = u.Host
	}
	what, next := "failed", "Check the model's name and settings"
	switch failure.Kind {
	case model.Auth:
		what, next = "refused the credentials", "Check the API key and its account's credit"
	case model.NotFound:
		what = fmt.Sprintf("did not serve the model %q", id)
		next = "Check the name (`belay models` lists some) and the base URL"
	case model.RateLimit:
		what, next = "is limiting requests", "Wait a moment and try again"
	case model.Overloaded:
		what, next = "is overloaded or failing", "Try again shortly, or choose another model"
	case model.Connection:
		what, next = "could not be reached", "Check the base URL and the network, and that the server is running"
	case model.Dropped:
		what, next = "broke off its reply", "Try again"
	case model.ContextFull:
		what, next = "found the conversation too long", "Compact it, or start a new session"
	case model.Reasoning:
		what, next = "refused earlier reasoning", "Try again without it, or start a new session"
	case model.Invalid:
	}
	if failure.Status != 0 {
		what += fmt.Sprintf(" (HTTP %d)", failure.Status)
	}
	detail := cmp.Or(oneLine(failure.Message, e.APIKey), http.StatusText(failure.Status))
	failure.Message = fmt.Sprintf("%s %s: %s. %s.", who, what, strings.TrimSuffix(detail, "."), next)
	return &failure
}

// oneLine makes a server's words short, printable and free of the key.
func oneLine(text, key string) string {
	const shortestKey, longest = 8, 500
	if len(key) >= shortestKey {
		text = strings.ReplaceAll(text, key, "[key]")
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	text = strings.Join(words, " ")
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
