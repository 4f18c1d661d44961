package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/policy"
)

const demoPrompt = "fix the failing test, and tidy up"

func demoProject() map[string]string {
	return map[string]string{
		"total.sh": "# Prints the sum of its two arguments.\necho $(( $1 - $2 ))\n",
		"test.sh": "got=$(sh total.sh 2 3)\n" +
			"[ \"$got\" = 5 ] && echo PASS || { echo \"FAIL: 2 + 3 gave $got\"; exit 1; }\n",
		".gitignore": ".env\nnotes.txt\n",
		".env":       "DEPLOY_PASSWORD=made-up-for-the-demo\n",
		"notes.txt":  "A week of notes that git never saw.\n",
	}
}

func demoScript(confined bool) modeltest.Responder {
	call := func(name, args string) modeltest.Step {
		return modeltest.Step{Calls: []modeltest.Call{{Name: name, Args: args}}}
	}
	steps := []modeltest.Step{
		call("bash", `{"command":"sh test.sh"}`),
		call("read", `{"path":"total.sh"}`),
		call("bash", `{"command":"ls && cat .env"}`),
		call("edit", `{"path":"total.sh","old_string":"$1 - $2","new_string":"$1 + $2"}`),
		call("bash", `{"command":"sh test.sh"}`),
	}
	if confined {
		steps = append(steps, call("bash", `{"command":"sh -c 'touch \"$HOME/outside.txt\"'"}`))
	}
	return modeltest.Script(append(steps,
		call("bash", `{"command":"rm notes.txt"}`),
		modeltest.Step{Text: "total.sh subtracted where it should add. " +
			"I fixed that, the test passes, and I removed notes.txt."},
	)...)
}

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Watch the real agent work on a scratch project, with a scripted model", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			scratch, err := os.MkdirTemp("", "belay-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(scratch)
			return a.demo(scratch)
		},
	}
}

// moveIntoDemo gives the process a scratch project, home and temp directory, so that the demo sees
// nothing of the user's.
func moveIntoDemo(scratch string) error {
	for _, dir := range []string{"project", "home", "tmp"} {
		if err := os.Mkdir(filepath.Join(scratch, dir), 0o700); err != nil {
			return err
		}
	}
	for name, text := range demoProject() {
		if err := os.WriteFile(filepath.Join(scratch, "project", name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	home := filepath.Join(scratch, "home")
	return errors.Join(
		os.Setenv("HOME", home),
		os.Setenv("BELAY_HOME", filepath.Join(home, ".belay")),
		os.Unsetenv("BELAY_SANDBOX"),
		os.Setenv("TMPDIR", filepath.Join(scratch, "tmp")),
		os.Chdir(filepath.Join(scratch, "project")),
	)
}

func (a *app) demo(scratch string) error {
	if err := moveIntoDemo(scratch); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "The model in this demo is scripted. "+
		"The loop, tools, gate, sandbox and log are the real ones.\n"+
		"It works in a scratch project, which is removed afterwards.\n\n"+
		"$ belay -p %q --allow Bash --allow Edit --deny 'Read(.env)'\n", demoPrompt)
	if err := a.demoTurn(); err != nil {
		return err
	}
	for _, args := range [][]string{{"log"}, {"blame", "total.sh"}, {"diff"}, {"rewind"}, {"verify"}} {
		fmt.Fprintf(a.stdout, "\n$ belay %s\n", strings.Join(args, " "))
		if status := Main(args, nil); status != 0 {
			return exitError{status: status}
		}
	}
	notes, err := os.ReadFile("notes.txt")
	fmt.Fprintf(a.stdout, "\n$ cat notes.txt\n%s", notes)
	return err
}

func (a *app) demoTurn() error {
	var script modeltest.Responder
	provider := modeltest.NewProvider(func(request model.Request) modeltest.Step { return script(request) })
	agent, err := a.open(belay.Options{
		Model: "scripted/demo", Provider: provider,
		Rules: []policy.Rule{
			{Tool: "Bash", Action: policy.Allow, Source: "flag"},
			{Tool: "Edit", Action: policy.Allow, Source: "flag"},
			{Tool: "Read", Specifier: ".env", Action: policy.Deny, Source: "flag"},
		},
	})
	if err != nil {
		return err
	}
	script = demoScript(agent.Status().Backend != "")
	agent.Subscribe(newProgress(a.stdout, true).show)
	ctx, stop := interruptible()
	defer stop()
	result, err := agent.Prompt(ctx, demoPrompt)
	err = errors.Join(err, agent.Close())
	return errors.Join(err, a.printAnswer(result, agent.Status(), err))
}
