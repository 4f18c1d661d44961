package session

// Restore records a rewind, a redo, an apply or a discard.
type Restore struct {
	Action string `json:"action"`
}
