// Command embed runs one task in the working directory with Belay's SDK, and asks on the terminal.
//
//	embed anthropic/claude-sonnet-5 "fix the failing test"
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/model/providers"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: embed PROVIDER/MODEL PROMPT")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(model, prompt string) error {
	answers := bufio.NewScanner(os.Stdin)
	agent, err := belay.New(belay.Options{
		Model:   model,
		Connect: providers.Connect,
		Mode:    policy.AcceptEdits,
		Rules:   []policy.Rule{{Tool: "Read", Specifier: ".env", Action: policy.Deny}},
		Approve: func(_ context.Context, request belay.Request) (belay.Answer, error) {
			fmt.Printf("Allow %s %q? [y/N] ", request.Tool, request.Subject)
			return belay.Answer{Allow: answers.Scan() && strings.EqualFold(answers.Text(), "y")}, nil
		},
	})
	if err != nil {
		return err
	}
	agent.Subscribe(func(event belay.Event) {
		if entry, ok := event.(belay.EntryEvent); ok && entry.Type == session.TypeCall {
			fmt.Printf("%s %s %q, by %s\n", entry.Call.Decision, entry.Call.Tool, entry.Call.Subject, entry.Call.By)
		}
	})
	result, err := agent.Prompt(context.Background(), prompt)
	fmt.Printf("%q\n", result.Text)
	return errors.Join(err, agent.Close())
}
