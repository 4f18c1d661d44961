package tool_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/belay/belay"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/tool"
)

// callOnce calls a tool in a scratch project that holds notes.txt, where edits need no approval and .env is denied.
func callOnce(custom tool.Tool, name, args string) string {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("one\ntwo\n"), 0o600); err != nil {
		log.Fatal(err)
	}
	agent, err := belay.New(belay.Options{
		Dir:         dir,
		Home:        filepath.Join(dir, "belay-home"),
		Env:         []string{},
		Mode:        policy.AcceptEdits,
		Rules:       []policy.Rule{{Tool: "Edit", Specifier: ".env", Action: policy.Deny}, {Tool: name, Action: policy.Allow}},
		CustomTools: []tool.Tool{custom},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close()
	result, err := agent.Call(context.Background(), belay.Call{Tool: name, Args: []byte(args)})
	if err != nil {
		log.Fatal(err)
	}
	return result.Text
}

// A tool declares the file that it reads, and reads it through its handle.
func ExampleNew() {
	type countArgs struct {
		Path string `json:"path" jsonschema:"the file whose lines to count"`
	}
	count, err := tool.New(tool.Spec[countArgs]{
		Name:        "count_lines",
		Description: "Count the lines of a file.",
		ReadOnly:    true,
		Effects: func(args countArgs) tool.Effects {
			return tool.Effects{Subject: args.Path, Reads: []string{args.Path}}
		},
		Perform: func(_ context.Context, h *tool.Handle, args countArgs) (string, error) {
			data, err := h.ReadFile(args.Path)
			return fmt.Sprint(bytes.Count(data, []byte("\n")), " lines"), err
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(callOnce(count, "count_lines", `{"path":"notes.txt"}`))
	// Output: 2 lines
}

// A tool that learns its files only while it runs asks for each. The rules decide each request.
func ExampleHandle_Request() {
	scaffold, err := tool.New(tool.Spec[struct{}]{
		Name: "scaffold",
		Perform: func(ctx context.Context, h *tool.Handle, _ struct{}) (string, error) {
			for _, name := range []string{"README.md", ".env"} {
				if err := h.Request(ctx, tool.Effects{Subject: name, Writes: []string{name}}); err != nil {
					fmt.Println("refused", name)
					continue
				}
				if err := h.WriteFile(name, nil); err != nil {
					return "", err
				}
				fmt.Println("wrote", name)
			}
			return "Done.", nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	callOnce(scaffold, "scaffold", `{}`)
	// Output:
	// wrote README.md
	// refused .env
}
