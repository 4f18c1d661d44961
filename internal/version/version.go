// Package version says which Belay this is.
package version

import "runtime/debug"

// release is set by the release script, through the linker.
var release string

// String is the release's name, or the module's version for a build from source.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "development build"
}
