package runner

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/belay/belay/internal/workspace/internal/intercept"
	"github.com/belay/belay/internal/workspace/internal/sandbox"
	"github.com/belay/belay/internal/workspace/internal/shadow"
)

// Diagnose tries each mechanism on this machine. It needs cfg's Dir, homes and Environ.
func Diagnose(cfg Config) []Check {
	// A scratch home has no remembered probe, and takes the trial overlay.
	scratch, err := os.MkdirTemp(cfg.Temp, "belay-doctor-")
	if err != nil {
		return []Check{check("temp directory", "", err, "set TMPDIR to a directory that you can write")}
	}
	defer shadow.Discard(scratch) //nolint:errcheck // it is in the temp directory
	cfg.BelayHome = filepath.Join(scratch, "home")
	cfg.Overlay = filepath.Join(scratch, "home", "overlay")
	cfg.ReadDenied = nil
	cfg.Dir = filepath.Join(scratch, "workspace")
	cfg.Roots = nil
	_ = os.Mkdir(cfg.Dir, 0o700) // a failure shows in the dry run's row
	r, err := assemble(cfg)
	if err != nil {
		return []Check{check("settings", "", err, "correct that setting")}
	}
	defer r.Close()
	r.profile = sandbox.ReadOnly

	shell, err := r.shell()
	checks := []Check{check("shell", strings.Join(shell, " "), err, "install Git for Windows")}
	for _, name := range sandbox.Backends() {
		backend, err := r.sandbox.Probe(name)
		detail := ""
		if err == nil {
			detail = "works; gaps: " + strings.Join(backend.Gaps, "; ")
		}
		checks = append(checks, check("sandbox: "+name, detail, err, fixFor(name, err)))
	}
	if len(sandbox.Backends()) == 0 {
		_, err := r.sandbox.Probe("auto")
		checks = append(checks, check("sandbox", "", err, "run Belay inside WSL 2 or a container"))
	}
	checks = append(checks, checkFence(cfg))
	if runtime.GOOS != "linux" {
		return append(
			checks,
			Check{Name: "undo: scan", OK: true, Detail: "the workspace is scanned before and after each command"},
			Check{Name: "dry run: shell commands", Detail: "they need Linux's overlayfs, so they are refused"},
		)
	}
	overlayFix := "use Linux 5.11 or later, with Belay's home on a local file system and outside the workspace"
	if _, err := r.backend(); err != nil {
		overlayFix = fixFor(sandbox.Bubblewrap, err)
	}
	return append(
		checks,
		check(
			"undo: journal",
			"files are saved as a command is about to change them",
			intercept.Available(),
			"none is needed: the slower scan is used instead",
		),
		check("dry run: shell commands", "an overlay can be mounted", r.overlay(), overlayFix),
	)
}

// checkFence runs a fenced command that tries to get out.
func checkFence(cfg Config) Check {
	const name = "fence"
	const fix = "until it holds there is no fenced profile, and reversible mode asks as acceptEdits does"
	cfg.Overlay = ""
	r, err := assemble(cfg)
	if err != nil {
		return check(name, "", err, fix)
	}
	defer r.Close()
	if err := r.FenceHolds(); err != nil {
		return check(name, "", err, fix)
	}
	backend, _ := r.backend() // the fence has just used it
	return check(name, "holds under "+backend.Name+"; gaps: "+strings.Join(backend.FenceGaps, "; "), nil, "")
}

func check(name, detail string, err error, fix string) Check {
	if err != nil {
		return Check{Name: name, Detail: err.Error(), Fix: fix}
	}
	return Check{Name: name, OK: true, Detail: detail}
}

func fixFor(backend string, err error) string {
	switch {
	case err == nil:
		return ""
	case backend == sandbox.Landlock:
		return "use Linux 5.19 or later, with landlock in the kernel's lsm= list"
	case backend == sandbox.Seatbelt:
		return "run Belay outside any other sandbox"
	case strings.Contains(err.Error(), "not installed"):
		return "sudo apt install bubblewrap (or dnf install, pacman -S, apk add)"
	}
	restricted, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
	if string(restricted) == "1\n" {
		return "sudo apt install apparmor-profiles && sudo apparmor_parser -r " +
			"/usr/share/apparmor/extra-profiles/bwrap-userns-restrict"
	}
	return "allow unprivileged user namespaces (sysctl user.max_user_namespaces; in a container, its seccomp profile)"
}
