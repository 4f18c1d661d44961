package intercept

import (
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"
)

// The calls that change files are tested with real commands, beside the runner.
// These addresses are only decoded.
func TestOnlyAddressesBeyondLoopbackAreDials(t *testing.T) {
	for text, want := range map[string]bool{
		"127.0.0.1": false, "0.0.0.0": false, "::1": false, "::ffff:127.0.0.1": false,
		"192.0.2.1": true, "2001:db8::1": true, "::ffff:192.0.2.1": true,
	} {
		ip := netip.MustParseAddr(text)
		header := []byte{unix.AF_INET6, 0, 0, 80, 0, 0, 0, 0}
		if ip.Is4() {
			header = []byte{unix.AF_INET, 0, 0, 80}
		}
		d := newDecoder(Options{})
		if e := d.connect(append(header, ip.AsSlice()...)); (d.err == nil && e.Op == Dial) != want {
			t.Errorf("%s: %+v, %v", text, e, d.err)
		}
	}
}
