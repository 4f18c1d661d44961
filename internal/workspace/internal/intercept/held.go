package intercept

// Sockets makes a command's socket and connect calls in its place. What Belay has
// read and then done itself, the command cannot change meanwhile, so unlike a
// Handler's refusals these hold against a hostile program.
//
// Each method must answer its call exactly once.
type Sockets interface {
	// Socket is called from the listener's loop, so it must not wait.
	Socket(call *Held, family, kind, protocol int)
	// Connect is called on a goroutine of its own. address is a copy of the struct sockaddr.
	Connect(call *Held, descriptor int, address []byte)
}

// Signaller may send a signal in a command's place. If it does not, the kernel decides.
type Signaller func(thread, target, signal int) (sent bool)

// Held is a system call that waits for its answer.
type Held struct {
	listener int // a copy of the Listener's descriptor, since an answer may come after its end
	id       uint64
	thread   int
}

// ThreadID names the thread that makes the call.
func (h *Held) ThreadID() int { return h.thread }
