// Package released holds what has been promised to programs that import Belay. Each
// generated test file uses every exported name of one package as a release defined it, so a
// change that would break such a program fails to compile here, or fails a test.
//
// The files are never edited or remade. To pin a new release, add a folder for it:
//
//	go run ./internal/released/pin CHECKOUT_OF_THE_RELEASE internal/released/NAME
package released
