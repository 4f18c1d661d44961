package tui

import (
	"slices"

	"github.com/belay/belay/internal/ui/tui/style"
	"github.com/belay/belay/session"
)

// setTodos prints the list when it is new or done. In between it is among the live lines.
func (t *transcript) setTodos(todos []session.Todo) {
	isNew := !slices.EqualFunc(t.todos, todos, func(a, b session.Todo) bool { return a.Text == b.Text })
	t.todos = todos
	isDone := len(t.openTodos()) == 0
	if len(todos) > 0 && (isNew || isDone) {
		t.paragraph(style.Bold.Of("Tasks"))
		for _, todo := range todos {
			t.print(t.todoLine(todo))
		}
	}
}

func (t *transcript) openTodos() []session.Todo {
	return slices.DeleteFunc(slices.Clone(t.todos), func(todo session.Todo) bool { return todo.Status == "completed" })
}

func (t *transcript) todoLine(todo session.Todo) string {
	text := style.Fit(t.line(todo.Text), t.columns()-4)
	switch todo.Status {
	case "completed":
		return style.Green.Of("  ✓ ") + style.Faint.Of(text)
	case "in_progress":
		return style.Cyan.Of("  ▸ ") + text
	}
	return style.Faint.Of("  ○ ") + text
}
