package loop

import (
	"regexp"

	"github.com/belay/belay/model"
)

// noteMark opens what Belay itself tells the model, as against what the user says.
const noteMark = "<belay-note>"

// Note is a message from Belay itself to the model.
func Note(text string) model.Message { return UserText(marked(text)) }

// NoteOn is a Note followed by data, which is neither Belay's word nor the user's.
func NoteOn(text, data string) model.Message { return UserText(marked(text) + "\n" + unmarked(data)) }

func marked(text string) string { return noteMark + unmarked(text) + "</belay-note>" }

// unmarked keeps a file's name or contents from opening or closing a note.
func unmarked(text string) string {
	return regexp.MustCompile(`(?i)<(/?belay-note)`).ReplaceAllString(text, "&lt;$1")
}
