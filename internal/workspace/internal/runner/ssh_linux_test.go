package runner

import (
	"os"
	"os/exec"
	"testing"
)

// The included file is made in a private mount namespace. `ssh -G` only prints its settings.
func TestSSHReadsRootsIncludedSettingsInsideBubblewrap(t *testing.T) {
	t.Parallel()
	const includes = "/etc/ssh/ssh_config.d"
	if _, err := os.Stat(includes); err != nil || exec.Command("unshare", "--mount", "true").Run() != nil {
		t.Skip("it needs root, and an ssh that includes " + includes)
	}
	need(t, "ssh", "setpriv")
	w := newWorld(t, func(c *Config) { c.Profile, c.Backend = "workspace-write", "bubblewrap" })
	w.start()
	self, _ := os.Executable()
	w.Environ = append(w.Environ, "BASE="+w.base, "SELF="+self)
	contains(t, w.user(`cp "$SELF" "$BASE/belay"; chown -R 65534 "$BASE"; unshare --mount sh -ec '
		mount -t tmpfs -o mode=755 tmpfs `+includes+`; echo "ConnectTimeout 77" >`+includes+`/a.conf
		BELAY_TEST_HELPER=belay setpriv --reuid 65534 --regid 65534 --clear-groups \
			"$BASE/belay" "$BASE" auto workspace-write bubblewrap "ssh -G localhost"'`), "connecttimeout 77")
}
