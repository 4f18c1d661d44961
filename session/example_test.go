package session_test

import (
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/belay/belay/session"
)

// List the calls on a session's current branch, and the decision on each.
func Example() {
	stored, err := session.Open("testdata/example.jsonl", nil) // this log has no entry large enough to be a blob
	if err != nil {
		log.Fatal(err)
	}
	defer stored.Close()

	calls := session.Only(stored.Branch(stored.Leaf()), session.TypeCall)
	for entry, err := range stored.Entries(calls) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(entry.Call.Number, entry.Call.Tool, entry.Call.Decision)
	}
	// Unordered output:
	// 1 read allow
	// 2 read allow
	// 3 read deny
	// 4 bash allow
}

// Read the conversation as the person saw it.
func ExampleLog_Entries() {
	stored, err := session.Open("testdata/example.jsonl", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer stored.Close()

	messages := session.Only(stored.Branch(stored.Leaf()), session.TypePrompt, session.TypeReply)
	for entry, err := range stored.Entries(messages) {
		if err != nil {
			log.Fatal(err)
		}
		if text := entry.Message.Text(); text != "" {
			fmt.Printf("%s: %s\n", entry.Message.Role, text)
		}
	}
	// Output:
	// user: look around
	// assistant: Looking.
	// assistant: Done: "é" 日本.
}

// Only a head that was noted elsewhere shows that a log has not been written anew.
func ExampleLog_Verify() {
	stored, err := session.Open("testdata/example.jsonl", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer stored.Close()
	skipBlobs := func(string) error { return nil }

	const notedHead = "e220a74ad9f27e5ca37bca4b4ba64a2530ce691f1f55007be78dfe83f0132498"
	since, err := stored.Verify(notedHead, skipBlobs)
	fmt.Println("lines added since:", since, "error:", err)

	_, err = stored.Verify(strings.Repeat("0", 64), skipBlobs)
	_, isFault := errors.AsType[*session.Fault](err)
	fmt.Println("another head is a fault:", isFault)
	// Output:
	// lines added since: 0 error: <nil>
	// another head is a fault: true
}
