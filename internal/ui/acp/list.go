package acp

import (
	"cmp"
	"context"
	"strconv"
	"time"

	wire "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/ui/secrets"
	"github.com/belay/belay/session"
)

const sessionsPerPage = 50

// ListSessions names the stored sessions within the root, newest first.
func (c *connection) ListSessions(
	_ context.Context, r wire.ListSessionsRequest,
) (page wire.ListSessionsResponse, err error) {
	dir := ""
	if r.Cwd != nil {
		if dir, err = c.host.confine(*r.Cwd); err != nil {
			return page, err
		}
	}
	from := 0
	if r.Cursor != nil {
		if from, err = strconv.Atoi(*r.Cursor); err != nil || from < 0 {
			return page, refusal(codeInvalid, "%q is not a cursor that session/list gave", *r.Cursor)
		}
	}
	all, err := c.host.Home.List(dir)
	if err != nil {
		return page, refusal(codeFailed, "%v", err)
	}
	options := c.host.Options
	options.Home = c.host.Home.Dir
	options.Dir = cmp.Or(dir, c.host.Root)
	redactors := secrets.NewRedactors(options)
	page.Sessions = []wire.SessionInfo{}
	for i := from; i < len(all); i++ {
		header, err := session.ReadHeader(all[i].Path)
		if err != nil || header.Exec || !c.host.Holds(store.LaunchDir(all[i].Path, header)) {
			continue
		}
		if len(page.Sessions) == sessionsPerPage {
			page.NextCursor = new(strconv.Itoa(i))
			break
		}
		summaries, _ := c.host.Home.Summarise(all[i], false) // `belay sessions` names the logs that cannot be read
		for _, summary := range summaries {
			page.Sessions = append(page.Sessions, wire.SessionInfo{
				SessionId: wire.SessionId(summary.ID),
				Cwd:       summary.Dir,
				Title:     new(plain.Line(redactors.Title(summary), 100)),
				UpdatedAt: new(summary.Updated.UTC().Format(time.RFC3339)),
			})
		}
	}
	return page, nil
}
