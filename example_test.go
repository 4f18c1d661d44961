package belay_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
	"github.com/belay/belay/tool"
)

// An agent with a custom tool and a person who approves it. The model is
// scripted; for a real one, set Model and Connect in place of Provider.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	type shoutArgs struct {
		Path string `json:"path" jsonschema:"the file to write"`
		Text string `json:"text"`
	}
	shout, err := tool.New(tool.Spec[shoutArgs]{
		Name:        "shout",
		Description: "Write a text in capitals.",
		Effects: func(args shoutArgs) tool.Effects {
			return tool.Effects{Subject: args.Path, Writes: []string{args.Path}}
		},
		Perform: func(_ context.Context, h *tool.Handle, args shoutArgs) (string, error) {
			return "Written.", h.WriteFile(args.Path, []byte(strings.ToUpper(args.Text)))
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	agent, err := belay.New(belay.Options{
		Dir: dir, Home: filepath.Join(dir, "belay-home"), Env: []string{},
		CustomTools: []tool.Tool{shout},
		Rules:       []policy.Rule{{Tool: "Edit", Specifier: ".env", Action: policy.Deny}},
		Approve:     func(context.Context, belay.Request) (belay.Answer, error) { return belay.Answer{Allow: true}, nil },
		Provider: modeltest.NewProvider(modeltest.Script(
			modeltest.Step{Calls: []modeltest.Call{
				{Name: "shout", Args: `{"path":"hello.txt","text":"hello"}`},
				{Name: "shout", Args: `{"path":".env","text":"hello"}`},
			}},
			modeltest.Step{Text: "I greeted where I could."},
		)),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close()
	agent.Subscribe(func(event belay.Event) {
		if entry, ok := event.(belay.EntryEvent); ok && entry.Type == session.TypeCall {
			fmt.Println(entry.Call.Decision, entry.Call.Subject, "by", entry.Call.By)
		}
	})
	result, err := agent.Prompt(context.Background(), "greet everybody")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text)
	// Output:
	// allow hello.txt by user
	// deny .env by rule
	// I greeted where I could.
}
