package belay_test

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/belay/belay"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/policy"
)

const (
	asRoot   = 0
	asNobody = 65534
	// ownNetwork is set, to the back end, in a test that runs in a network namespace of its own.
	ownNetwork = "BELAY_TEST_OWN_NETWORK"
)

// inOwnNetwork runs a test again for each back end and user, in a network that has only loopback.
func inOwnNetwork(t *testing.T, users []int, test func(n *network)) {
	if backend := os.Getenv(ownNetwork); backend != "" {
		test(newNetwork(t, backend))
		return
	}
	t.Parallel()
	for _, backend := range []string{"bubblewrap", "landlock"} {
		for _, user := range users {
			name := t.Name()
			t.Run(fmt.Sprint(backend, ",uid=", user), func(t *testing.T) {
				t.Parallel()
				output, err := runInOwnNetwork(t, backend, user, "-test.v", "-test.run=^"+name+"$")
				if err != nil {
					t.Fatalf("%v\n%s", err, output)
				}
				if strings.Contains(output, "--- SKIP") {
					t.Skip(output)
				}
			})
		}
	}
}

func runInOwnNetwork(t testing.TB, backend string, user int, args ...string) (string, error) {
	needPrograms(t, "unshare", "ip", "setpriv", "mount")
	if os.Geteuid() != 0 || exec.Command("unshare", "--net", "--mount", "true").Run() != nil {
		t.Skip("it needs root, to make a network namespace")
	}
	dir, err := os.MkdirTemp("", "belay") //nolint:usetesting // open to another user
	must(t, err)
	defer os.RemoveAll(dir)
	must(t, os.Chmod(dir, 0o755))
	self, _ := os.Executable()
	const script = `ip link set lo up; echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start
		echo nameserver 127.0.0.1 >resolv.conf; mount --bind resolv.conf /etc/resolv.conf
		touch belay.test; mount --bind "$0" belay.test
		exec setpriv --reuid "$USER_ID" --regid "$USER_ID" --clear-groups "$PWD/belay.test" "$@"`
	cmd := exec.Command("unshare", append([]string{"--net", "--mount", "sh", "-ec", script, self}, args...)...)
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{ownNetwork + "=" + backend, fmt.Sprint("USER_ID=", user)}
	for _, name := range []string{"PATH", "HOME", "BELAY_TEST_ALL", "RUSTUP_HOME", "PYENV_ROOT"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// network is a fenced world with a resolver, in which every .test name leads to one web server on loopback.
type network struct {
	*world
	backend string
	root    string // holds ws, home, tmp, and www, which the server serves

	mu       sync.Mutex
	lookups  []string
	requests []string
	proxied  []string
}

func newNetwork(t testing.TB, backend string) *network {
	n := &network{world: newWorld(t), backend: backend}
	n.root = filepath.Dir(n.Dir)
	n.Sandbox = belay.SandboxFenced
	n.Env = append(n.Env, "LC_ALL=C", "ROOT="+n.root, "GIT_CONFIG_NOSYSTEM=1")
	n.settings("")
	n.write("../www/hello", "hello from the server\n")
	n.write("../home/.gitconfig", "[user]\nname = t\nemail = t@example.test\n[init]\ndefaultBranch = main\n")
	n.serveNames()

	files := http.FileServer(http.Dir(filepath.Join(n.root, "www")))
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n.note(&n.requests, r.Method+" "+r.Host+r.URL.Path+" "+r.Header.Get("Authorization"))
		files.ServeHTTP(w, r)
	})
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	go server.Serve(n.listen("tcp", "127.0.0.1:80"))                                    //nolint:errcheck // until the end
	go server.Serve(tls.NewListener(n.listen("tcp", "127.0.0.1:443"), n.certificate())) //nolint:errcheck // likewise

	agent, err := belay.New(belay.Options{Dir: n.Dir, Home: n.Home, Env: n.Env, Sandbox: n.Sandbox, LoadSettings: true,
		Model: n.Model, Provider: silentProvider()})
	skipWithout(t, err)
	must(t, agent.Close())
	return n
}

// settings writes the user's settings, with more lines for [sandbox].
func (n *network) settings(sandbox string) {
	n.configure(fmt.Sprintf("[sandbox]\nbackend = %q\n%s\n", n.backend, sandbox))
}

func (n *network) allow(hosts ...string) {
	for _, host := range hosts {
		n.Rules = append(n.Rules, rule(n, policy.Allow, "WebFetch(domain:"+host+")"))
	}
}

func (n *network) note(list *[]string, line string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	*list = append(*list, line)
}

func (n *network) seen(list *[]string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Join(*list, "\n")
}

func (n *network) listen(kind, address string) net.Listener {
	listener, err := net.Listen(kind, address)
	must(n, err)
	n.Cleanup(func() { _ = listener.Close() })
	return listener
}

// greet serves a protocol in which the server speaks first, and notes each visit among the requests.
func (n *network) greet(kind, address string) {
	listener := n.listen(kind, address)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			n.note(&n.requests, "visit "+address)
			fmt.Fprintln(conn, "welcome")
			_ = conn.Close()
		}
	}()
}

// user runs a script as the user would, outside Belay.
func (n *network) user(script string) string {
	n.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = n.Dir
	cmd.Env = n.Env
	output, err := cmd.CombinedOutput()
	if err != nil {
		n.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// script has the model run each line as a script, so that only the fence can stop it, and returns the results.
func (n *network) script(lines ...string) []string {
	n.Helper()
	var steps []modeltest.Step
	for i, line := range lines {
		name := fmt.Sprint("script", i, ".sh")
		n.write(name, line)
		steps = append(steps, bash("bash "+name))
	}
	return n.texts(steps...)
}

func (n *network) texts(steps ...modeltest.Step) (texts []string) {
	n.Helper()
	n.run(steps...)
	for _, result := range n.results() {
		texts = append(texts, result.Text)
	}
	return texts
}

func silentProvider() *modeltest.Provider { return modeltest.NewProvider(modeltest.Script()) }

func (n *network) serveNames() {
	conn, err := net.ListenPacket("udp", "127.0.0.1:53")
	must(n, err)
	n.Cleanup(func() { _ = conn.Close() })
	go func() {
		for buffer := make([]byte, 1500); ; {
			size, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			var message dnsmessage.Message
			if message.Unpack(buffer[:size]) != nil || len(message.Questions) != 1 {
				n.note(&n.lookups, string(buffer[:size]))
				continue
			}
			question := message.Questions[0]
			n.note(&n.lookups, question.Name.String())
			message.Response = true
			message.RecursionAvailable = true
			if question.Type == dnsmessage.TypeA && strings.HasSuffix(question.Name.String(), ".test.") {
				message.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
					Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
				}}
			}
			reply, _ := message.Pack()
			_, _ = conn.WriteTo(reply, from)
		}
	}()
}

// certificate makes the server's, and has the usual tools trust it.
func (n *network) certificate() *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(n, err)
	template := &x509.Certificate{
		SerialNumber:          big.NewInt(1),
		Subject:               pkix.Name{CommonName: "registry.test"},
		DNSNames:              []string{"registry.test", "other.test"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(time.Hour),
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(n, err)
	n.write("../home/company.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	for _, name := range strings.Fields("SSL_CERT_FILE NODE_EXTRA_CA_CERTS CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO") {
		n.Env = append(n.Env, name+"="+filepath.Join(n.root, "home", "company.pem"))
	}
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
}

// companyProxy puts the user behind a proxy that wants a password, and tunnels only to port 443.
func (n *network) companyProxy() {
	listener := n.listen("tcp", "127.0.0.1:3128")
	const address = "http://me:dummy-proxy-password@proxy.test:3128"
	n.Env = append(n.Env, "HTTPS_PROXY="+address, "http_proxy="+address, "NO_PROXY=inside.test")
	serve := func(conn net.Conn) {
		defer conn.Close()
		reader := bufio.NewReader(conn)
		request, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		request.Header.Set("Authorization", request.Header.Get("Proxy-Authorization"))
		_, password, _ := request.BasicAuth()
		request.Header.Del("Authorization")
		tunnels := request.Method == http.MethodConnect
		if password != "dummy-proxy-password" || tunnels && request.URL.Port() != "443" {
			fmt.Fprint(conn, "HTTP/1.1 403 Forbidden\r\n\r\n")
			return
		}
		n.note(&n.proxied, request.Method+" "+request.RequestURI)
		server, err := net.Dial("tcp", map[bool]string{true: "127.0.0.1:443", false: "127.0.0.1:80"}[tunnels])
		if err != nil {
			return
		}
		defer server.Close()
		if tunnels {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			go func() {
				_, _ = io.Copy(server, reader)
				_ = server.Close()
			}()
		} else {
			_ = request.Write(server)
		}
		_, _ = io.Copy(conn, server)
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serve(conn)
		}
	}()
}

func skipWithout(t testing.TB, err error) {
	t.Helper()
	if err != nil && os.Getenv("BELAY_TEST_ALL") == "" {
		t.Skip(err)
	}
	must(t, err)
}

func needPrograms(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		_, err := exec.LookPath(program)
		skipWithout(t, err)
	}
}
