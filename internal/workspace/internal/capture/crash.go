package capture

import (
	"hash/crc32"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/workspace/internal/authorship"
	"github.com/belay/belay/internal/workspace/internal/filestat"
	"github.com/belay/belay/session"
)

// After a crash, what is on disk may be the interrupted call's work, or the user's
// from any time since. Two things tell them apart: the fingerprint of the state
// that the call left, where it had let go, and the time when Belay was last alive.

const (
	heartbeatInterval = 250 * time.Millisecond
	// commandsOutlive bounds how long after the last heartbeat a command can still have written.
	commandsOutlive = time.Second
)

// heartbeat keeps the time of the pending directory fresh while any call runs.
type heartbeat struct {
	dir string

	mu      sync.Mutex
	running int
	timer   *time.Timer
}

func (h *heartbeat) start() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running++
	if h.running == 1 {
		h.timer = time.AfterFunc(heartbeatInterval, h.beat)
	}
}

func (h *heartbeat) beat() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running > 0 {
		_ = os.Chtimes(h.dir, time.Time{}, time.Now()) // it is missing until something is saved
		h.timer.Reset(heartbeatInterval)
	}
}

func (h *heartbeat) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running--
	if h.running == 0 {
		h.timer.Stop()
	}
}

// crash is what is known of the end of the process that wrote the pending files.
type crash struct {
	lastAlive time.Time // zero if it kept no heartbeat
}

func lastAlive(dir string, files []fs.DirEntry) (last time.Time) {
	if info, err := os.Stat(dir); err == nil {
		last = info.ModTime()
	}
	for _, file := range files {
		if info, err := file.Info(); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}

// precedes reports whether a file or link was changed after the crash. The time of a directory says nothing.
func (c crash) precedes(info filestat.Info) bool {
	isLeaf := info.Type == session.TypeFile || info.Type == session.TypeSymlink
	return isLeaf && !c.lastAlive.IsZero() && info.ChangeTime > c.lastAlive.Add(commandsOutlive).UnixNano()
}

// fingerprint is enough of a snapshot to notice that the path has changed.
type fingerprint struct {
	Type     string `json:"type,omitempty"`
	Size     int64  `json:"size,omitempty"`
	Checksum uint32 `json:"crc32"` // of the contents, or of a link's target
}

// fingerprintOf returns nil if the snapshot is not enough to make one.
func fingerprintOf(s *authorship.Snapshot) *fingerprint {
	switch {
	case s == nil:
		return nil
	case s.Info.Type != session.TypeFile:
		return &fingerprint{Type: s.Info.Type, Checksum: crc32.ChecksumIEEE([]byte(s.Target))}
	case s.Data == nil || s.Info.Links > 1:
		return nil
	}
	return &fingerprint{Type: s.Info.Type, Size: s.Info.Size, Checksum: crc32.ChecksumIEEE(s.Data)}
}

// interrupted is the collector of a recording that a crash cut off.
type interrupted struct {
	idleCollector
	crash crash
}

func (i interrupted) doubt(e *entry, after version) string {
	switch {
	case e.after != nil:
		return ""
	case e.left != nil && (!after.isFile() || after.info.Links == 1):
		now := fingerprintOf(authorship.Take(e.path, true))
		if now != nil && *now == *e.left {
			return ""
		}
		return session.DoubtShared
	case e.doubt != session.DoubtLikelyUser && i.crash.precedes(after.info):
		return session.DoubtShared
	}
	return session.DoubtUnwatched
}
