package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/plain"
)

// pauseBeforeQuestion is how long no line may come before a question is put.
const pauseBeforeQuestion = 400 * time.Millisecond

// lineAsker puts questions on a terminal that has no interface, and takes a line for each answer.
type lineAsker struct {
	out io.Writer
	// lines starts reading at the first question. Its channel closes when the input ends.
	lines func() <-chan string
}

func newLineAsker(in io.Reader, out io.Writer) lineAsker {
	return lineAsker{out: out, lines: sync.OnceValue(func() <-chan string {
		lines := make(chan string)
		go func() {
			defer close(lines)
			for scanner := bufio.NewScanner(in); scanner.Scan(); {
				lines <- scanner.Text()
			}
		}()
		return lines
	})}
}

// approve allows a request only for a line that is a plain yes, entered after the question was shown.
func (l lineAsker) approve(ctx context.Context, request belay.Request) (belay.Answer, error) {
	l.dropLinesTypedAhead(ctx)
	parts := request.Subject
	if len(request.Uncovered) > 0 {
		parts = strings.Join(request.Uncovered, "\n  ")
	}
	question := fmt.Sprintf("This needs your approval: %s\n  %s\nGo ahead? [y/N] ", request.Description, parts)
	fmt.Fprint(l.out, plain.Text(question))
	select {
	case line := <-l.lines():
		line = strings.ToLower(strings.TrimSpace(line))
		return belay.Answer{Allow: line == "y" || line == "yes"}, nil
	case <-ctx.Done():
		return belay.Answer{}, ctx.Err()
	}
}

func (l lineAsker) dropLinesTypedAhead(ctx context.Context) {
	for more := true; more; {
		select {
		case _, more = <-l.lines():
		case <-time.After(pauseBeforeQuestion):
			return
		case <-ctx.Done():
			return
		}
	}
}
