package sandbox

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/workspace/internal/shadow"
)

// Bubblewrap before 0.11 cannot mount an overlay. So the running program is
// started again under this name, in a mount namespace of its own, where it
// mounts the overlays and then becomes bubblewrap. An init function does that,
// so that a program that embeds Belay needs no set-up.
const mounterName = "belay-mount-overlay"

func mounterArgs(layers []shadow.Layer) []string {
	args := []string{"/proc/self/exe"}
	for _, l := range layers {
		args = append(args, l.Root, l.Upper, l.Work)
	}
	return append(args, "--")
}

func init() {
	if len(os.Args) > 0 && os.Args[0] == mounterName {
		fmt.Fprintln(os.Stderr, "belay: mounting the overlay:", mountAndExec(os.Args[1:]))
		os.Exit(125)
	}
}

// mountAndExec returns only if it fails.
func mountAndExec(args []string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	end := slices.Index(args, "--")
	for layer := range slices.Chunk(args[:max(end, 0)], 3) {
		// Named by descriptor, since a comma or a colon in a path would end the option.
		var fds [3]int
		for i, dir := range layer {
			var err error
			fds[i], err = unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
			if err != nil {
				return fmt.Errorf("%s: %w", dir, err)
			}
		}
		options := fmt.Sprintf(
			"lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d,userxattr,index=off",
			fds[0],
			fds[1],
			fds[2],
		)
		if err := unix.Mount("overlay", layer[0], "overlay", 0, options); err != nil {
			return fmt.Errorf("%s: %w", layer[0], err)
		}
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	return unix.Exec(args[end+1], args[end+1:], os.Environ())
}
