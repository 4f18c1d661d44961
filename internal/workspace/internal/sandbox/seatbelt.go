package sandbox

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
)

const sandboxExec = "/usr/bin/sandbox-exec"

func probeSeatbelt() (*Backend, error) {
	if runtime.GOOS != "darwin" {
		return nil, errors.New("seatbelt needs macOS")
	}
	if err := try(Seatbelt, sandboxExec, "-p", "(version 1)(allow default)", "/usr/bin/true"); err != nil {
		return nil, err
	}
	return &Backend{
		Name: Seatbelt,
		Gaps: []string{
			"the Seatbelt profile has not been tested on a Mac",
			"without a network, a command can still reach the host's listeners on loopback",
			"system services are reachable, except those that open applications, send Apple events or start jobs",
			"a command cannot signal the processes of another",
		},
		FenceGaps: []string{
			"the Seatbelt profile has not been tested on a Mac",
			"the host's listeners on loopback stay reachable, " +
				"and so do Unix sockets in the workspace and the temp directory",
			"only programs that obey the proxy variables reach a host",
			"system services are reachable, except the keychain " +
				"and those that open applications, send Apple events or start jobs",
			"a command cannot signal the processes of another",
			"a token in the repository's own git config can be read",
		},
		protects: (*Plan).Guarded,
		confine: func(p *Plan, l *Launch) error {
			l.Argv = append(p.seatbeltArgs(), l.Argv...)
			return nil
		},
	}, nil
}

// seatbeltArgs returns sandbox-exec's arguments. The last rule that matches
// wins, as in a Plan. Paths are parameters, so that no name is read as code.
func (p *Plan) seatbeltArgs() []string {
	args := []string{sandboxExec}
	profile := []string{
		"(version 1)",
		"(allow default)",
		"(deny file-write* file-read-data)",
		"(deny appleevent-send lsopen job-creation)",
		"(deny signal)",
		"(allow signal (target same-sandbox))",
		`(allow file-read-data (literal "/") (subpath "/dev"))`,
		`(allow file-write* (regex #"^/dev/(null|zero|u?random|ptmx|tty.*|fd/.*|dtracehelper)$"))`,
	}
	if !p.network {
		profile = append(profile,
			`(deny network-outbound (remote ip "*:*"))`,
			`(deny network-outbound (literal "/private/var/run/mDNSResponder"))`,
			`(allow network-outbound (remote ip "localhost:*"))`)
	}
	if p.HidesCredentials() {
		// Go's TLS needs trustd, which stays reachable.
		profile = append(profile,
			`(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))`,
			`(deny network-outbound (remote unix-socket))`)
	}
	for i, r := range p.rules {
		args = append(args, "-D", fmt.Sprintf("P%d=%s", i, r.path))
		tree := fmt.Sprintf(`(subpath (param "P%d"))`, i)
		switch r.access {
		case writable:
			// The directory itself must stay where it is, as a mount point would.
			profile = append(profile, "(allow file-read-data file-write* "+tree+")",
				fmt.Sprintf(`(deny file-write-unlink (literal (param "P%d")))`, i))
			// The system's temp directory holds tmux's sockets and ssh's agent.
			ownPlace := r.path == p.sandbox.Temp || p.sandbox.inWorkspace(r.path)
			if p.HidesCredentials() && ownPlace && r.path != "/private/tmp" {
				profile = append(profile, "(allow network-outbound (remote unix-socket "+tree+"))")
			}
		case readable, protected:
			if p.HidesCredentials() && slices.Contains(p.sandbox.Sockets, r.path) {
				profile = append(profile, "(allow network-outbound (remote unix-socket "+tree+"))")
			}
			profile = append(profile, "(allow file-read-data "+tree+")")
			if r.path != "/" && (p.around(r) != writable || p.Guarded(r.path)) {
				profile = append(profile, "(deny file-write* "+tree+")")
			}
		case socket:
			profile = append(profile, fmt.Sprintf(`(deny network-outbound (literal (param "P%d")))`, i))
		default:
			profile = append(profile, "(deny file-read-data file-write* "+tree+")")
		}
	}
	return append(args, "-p", strings.Join(profile, "\n"), "--")
}
