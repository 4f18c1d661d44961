//go:build !unix

package tui

// guardTerminal leaves the console to Bubble Tea's own recovery.
func guardTerminal() (dismiss func()) { return func() {} }
