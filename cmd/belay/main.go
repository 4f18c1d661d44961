// Command belay is a terminal coding agent whose every act is checked, recorded and reversible.
package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/belay/belay/internal/ui/cli"
	"github.com/belay/belay/model/providers"
)

func main() {
	delayFirstCollection()
	os.Exit(cli.Main(os.Args[1:], providers.Connect))
}

// delayFirstCollection lets a short run end without one. The packages' own
// initialisation comes close to the 4 MB at which it would start.
func delayFirstCollection() {
	usual := debug.SetGCPercent(300)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
