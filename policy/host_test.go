package policy

import "testing"

func TestAHostRuleMayNameAPort(t *testing.T) {
	for _, c := range []struct {
		rule   string
		action Action
		host   string
		port   int
		want   bool
	}{
		{"localhost:5432", Allow, "localhost", 5432, true},
		{"localhost:5432", Allow, "localhost", 22, false},
		{"localhost:5432", Allow, "localhost", 0, false},
		{"localhost", Allow, "localhost", 22, true},
		{"localhost:*", Allow, "localhost", 22, true},
		{"*.corp.test:8443", Allow, "npm.corp.test", 8443, true},
		{"*:443", Allow, "localhost", 80, false},
		{"[::1]:80", Allow, "::1", 80, true},
		{"[::1]:80", Allow, "::1", 81, false},
		{"::1", Allow, "::1", 1, true},
		{"git.test:22", Deny, "git.test", 443, false},
		{"git.test:22", Deny, "git.test", 22, true},
		{"git.test:22", Deny, "git.test", 0, true},
		{"[::1]:22", Deny, "::1", 22, true},
	} {
		rule, err := ParseRule("WebFetch(domain:"+c.rule+")", c.action)
		if err != nil {
			t.Fatal(err)
		}
		call := Call{Tool: "fetch", Effects: []Effect{{Kind: Host, Host: c.host, Port: c.port}}}
		if got := Match(Config{}, rule, call); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	for _, port := range []string{"0", "65536", ""} {
		if _, err := ParseRule("WebFetch(domain:db.test:"+port+")", Allow); err == nil {
			t.Errorf("the port %q was accepted", port)
		}
	}
}
