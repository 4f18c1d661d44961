package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Under `go test -race` the belay that the tests start is a race build too. It is often killed, and its
// output and status are often ignored, so it reports races in files beside itself, which have this prefix.
const raceReportPrefix = "race-report"

// underRaceDetector is the scripts' [race] condition.
var underRaceDetector bool

// failOnRaces fails a run in which any belay reported a race.
type failOnRaces struct{ *testing.M }

func (m failOnRaces) Run() int {
	status := m.M.Run()
	program, err := exec.LookPath("belay")
	if err != nil {
		fmt.Println(err)
		return 1
	}
	reports, _ := filepath.Glob(filepath.Join(filepath.Dir(program), raceReportPrefix+".*")) // the pattern is valid
	for _, name := range reports {
		report, _ := os.ReadFile(name) // that it exists is the failure
		fmt.Printf("FAIL: a belay process found a race:\n%s\n", report)
		status = 1
	}
	return status
}
