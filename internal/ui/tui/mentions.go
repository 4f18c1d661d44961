package tui

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/ui/commands"
)

// ownCall is a call that the person makes, and whose result the model is shown.
func ownCall(tool, argument, value string) belay.Call {
	args, _ := json.Marshal(map[string]string{argument: value}) // strings always encode
	return belay.Call{Tool: tool, Args: args, Approved: true, Share: true}
}

func callAll(ctx context.Context, agent *belay.Agent, calls []belay.Call) error {
	for _, call := range calls {
		if _, err := agent.Call(ctx, call); err != nil {
			return err
		}
	}
	return nil
}

// mentionedFiles returns a call for each @path in text that exists.
func mentionedFiles(dir, text string) (calls []belay.Call) {
	var seen []string
	for _, rest := range strings.Split(" "+strings.ReplaceAll(text, "\n", " "), " @")[1:] {
		word, _, _ := strings.Cut(rest, " ")
		if quoted, ok := strings.CutPrefix(rest, `"`); ok {
			word, _, _ = strings.Cut(quoted, `"`)
		}
		for _, path := range []string{word, strings.TrimRight(word, ".,;:!?)")} {
			info, err := os.Stat(commands.AbsolutePath(dir, path))
			if err != nil || path == "" || slices.Contains(seen, path) {
				continue
			}
			seen = append(seen, path)
			tool := "read"
			if info.IsDir() {
				tool = "ls"
			}
			calls = append(calls, ownCall(tool, "path", path))
			break
		}
	}
	return calls
}
