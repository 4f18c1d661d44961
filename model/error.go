package model

import "time"

// ErrorKind sorts failures by what to do about them.
type ErrorKind string

// The kinds of failure.
const (
	Auth        ErrorKind = "auth"         // the key was refused, or the account cannot pay
	NotFound    ErrorKind = "not_found"    // no such model or URL
	RateLimit   ErrorKind = "rate_limit"   // too many requests for now
	Overloaded  ErrorKind = "overloaded"   // the provider's own trouble
	Connection  ErrorKind = "connection"   // no answer came
	Dropped     ErrorKind = "dropped"      // the answer broke off
	ContextFull ErrorKind = "context_full" // the request exceeds the context window
	Reasoning   ErrorKind = "reasoning"    // replayed reasoning was refused: clear Request.Origin and try again
	Invalid     ErrorKind = "invalid"      // any other refused request, or an unusable answer
)

// Error is a failed request.
type Error struct {
	Kind ErrorKind
	// Status is the HTTP status, or zero.
	Status int
	// RetryAfter is how long the provider asked to be left alone, or zero.
	RetryAfter time.Duration
	// Message says what happened and names the next step.
	Message string
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }

// Retryable reports whether the same request may succeed later.
func (e *Error) Retryable() bool {
	return e.Kind == RateLimit || e.Kind == Overloaded || e.Kind == Connection || e.Kind == Dropped
}
