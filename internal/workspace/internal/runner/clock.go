package runner

import (
	"sync"
	"time"
)

// clock counts down a command's time. It stands still while the command waits for a person.
type clock struct {
	mu      sync.Mutex
	timer   *time.Timer // nil if there is no limit
	left    time.Duration
	since   time.Time
	waiting int
}

func newClock(limit time.Duration) *clock {
	c := &clock{left: limit, since: time.Now()}
	if limit > 0 {
		c.timer = time.NewTimer(limit)
	}
	return c
}

// expired receives when the time is up.
func (c *clock) expired() <-chan time.Time {
	if c.timer == nil {
		return nil
	}
	return c.timer.C
}

// stop halts the clock until resume is called. Stops may overlap.
func (c *clock) stop() (resume func()) {
	if c.timer == nil {
		return func() {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting++
	if c.waiting == 1 {
		c.left -= time.Since(c.since)
		if c.left > 0 {
			c.timer.Stop()
		}
	}
	return c.resume
}

func (c *clock) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting--
	if c.waiting == 0 {
		c.since = time.Now()
		if c.left > 0 {
			c.timer.Reset(c.left)
		}
	}
}
