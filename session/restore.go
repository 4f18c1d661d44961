package session

// The actions of a Restore.
const (
	ActionRewind  = "rewind"
	ActionRedo    = "redo"
	ActionApply   = "apply"
	ActionDiscard = "discard"
	// ActionFinished says that the Restore at entry Of was carried out.
	ActionFinished = "finished"
)

// Restore records a rewind, a redo, an apply or a discard. It is written before
// anything is touched, and holds all that is needed to finish after a crash.
// Where the conversation moves too, the entry begins the new branch.
type Restore struct {
	Action string `json:"action"`
	// Turn or Call is what a rewind goes back to before.
	Turn int `json:"turn,omitempty"`
	Call int `json:"call,omitempty"`
	// Of is the entry of the Restore that this one takes back or finishes.
	Of int `json:"of,omitempty"`
	// From is the leaf that the conversation left; 0 if it did not move.
	From int `json:"from,omitempty"`

	// Undone and Done list the changes entries that cease to be, and that come
	// to be, in effect in the workspace.
	Undone []int `json:"undone,omitempty"`
	Done   []int `json:"done,omitempty"`

	// Changes is what happens on disk: Before is what was found there, and After
	// what is put there. Skipped names what is left as it is, and why.
	Changes
	// Merged names the files in which later edits are kept.
	Merged []string `json:"merged,omitempty"`
	// InPlace holds the indexes in Files of those that are written through their hard links.
	InPlace []int `json:"inPlace,omitempty"`
	// Conflicts names what stood in the way. In a log, they were overridden.
	Conflicts []string `json:"conflicts,omitempty"`
	// Lost names what should have been put in place and could not be.
	Lost []string `json:"lost,omitempty"`
}
