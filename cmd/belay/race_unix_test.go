//go:build race && unix

package main

import (
	"log"
	"os"
	"path/filepath"
	"syscall"
)

// The detector reads its settings only from the environment at start-up, and the tests build their own
// environments, so the program starts itself again. Without the first setting each exit takes a second.
func init() {
	underRaceDetector = true
	name := filepath.Base(os.Args[0])
	isStartedByATest := name == "belay" || name == "agent"
	if !isStartedByATest || os.Getenv("GORACE") != "" {
		return
	}
	program, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	settings := "GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(filepath.Dir(program), raceReportPrefix)
	log.Fatal(syscall.Exec(program, os.Args, append(os.Environ(), settings)))
}
