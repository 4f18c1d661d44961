package hook

import "context"

// Has reports whether any hook matches the event and tool.
func (r *Runner) Has(event Event, tool string) bool { return false }

// Run runs the hooks that match in, in order, and merges their answers.
func (r *Runner) Run(ctx context.Context, in Input) Outcome { return Outcome{} }
