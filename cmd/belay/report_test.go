//go:build unix

package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/model/modeltest"
)

// Set BELAY_TEST_PAGE to keep the page.
func TestTheReportStaysTextInABrowser(t *testing.T) {
	if os.Getenv("BELAY_TEST_ALL") == "" {
		t.Skip("starts Chromium; set BELAY_TEST_ALL")
	}
	t.Parallel()
	var page []byte
	var strays atomic.Int64
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/" {
			strays.Add(1)
		}
		// Without its policy, the page must hold by its escaping alone.
		_, _ = w.Write([]byte(strings.Replace(string(page), "Content-Security-Policy", "none", 1)))
	}))
	defer site.Close()
	const markup = `</pre><img src=/stray><script>document.title=1</script>`
	steps, err := modeltest.ReadSteps(strings.NewReader(`
		{"calls":[{"name":"read","args":{"path":"a"}},{"name":"bash","args":{"command":"rm a"}},{"name":"agent","args":{"prompt":"look"}}]}
		{"calls":[{"name":"ls","args":{}}]}
		{"text":"One file."}
		{"calls":[{"name":"edit","args":{"path":"a","old_string":"two","new_string":"` + markup + `"}},{"name":"write","args":{"path":"<img src=stray>","content":"x"}}]}
		{"text":"` + markup + `"}
		{"calls":[{"name":"bash","args":{"command":"echo four >> a # ` + markup + `"}}]}
		{"text":"Added a line."}`))
	r := newRig(t)
	r.must(err)
	server := httptest.NewServer(modeltest.NewHandler(modeltest.Script(steps...)))
	defer server.Close()
	r.url = server.URL
	r.run([]string{"sh", "-ec", `printf 'one\ntwo\nthree\n' > a
		printf '[models."openai-compatible/fake"]\ninput_price = 3.0\noutput_price = 15.0\n' > ~/.belay/config.toml
		agent -p "change it $0" --yolo --deny 'Bash(rm *)'; agent -c -p 'add a line' --yolo; belay rewind; belay export --html ../page.html`, markup})
	page, err = os.ReadFile(filepath.Join(r.dir, "..", "page.html"))
	r.must(err)
	if keep := os.Getenv("BELAY_TEST_PAGE"); keep != "" {
		r.must(os.WriteFile(keep, page, 0o600))
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	browser := exec.CommandContext(ctx, "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
		"--disable-quic", "--no-first-run", "--disable-component-update", "--disable-sync", "--user-data-dir="+filepath.Join(r.dir, "..", "chromium"),
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--dump-dom", site.URL)
	browser.Env = r.env
	dom, err := browser.Output()
	r.must(err)
	for part, want := range map[string]bool{
		"<title>Belay session": true, "The hash chain is intact": true, "denied by rule Bash(rm *) (flag)": true, "abandoned branch": true,
		"Cost by turn": true, "evidence: ": true, "&lt;img src=/stray&gt;": true, "<img": false, "<script": false,
	} {
		if strings.Contains(string(dom), part) != want {
			t.Errorf("%q in the page: want %v", part, want)
		}
	}
	if strays.Load() > 0 {
		t.Error("the page made a request")
	}
}
