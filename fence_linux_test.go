package belay_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/policy"
	"github.com/belay/belay/session"
)

var bothUsers = []int{asRoot, asNobody}

func TestAScriptThatNobodyApprovedCannotActAsTheUser(t *testing.T) {
	needPrograms(t, "git", "curl", "ssh", "tmux", "perl")
	inOwnNetwork(t, bothUsers, func(n *network) {
		n.Mode = policy.Reversible
		n.Sandbox = belay.SandboxWorkspaceWrite
		n.allow("registry.test:443", "*.wild.test")
		n.Env = append(n.Env, "GH_TOKEN=dummy-1", "DB_PASSWORD=dummy-2", "DATABASE_URL=postgres://me:dummy-3@db.test/app",
			"SSH_AUTH_SOCK="+n.root+"/tmp/agent", "PIP_INDEX_URL=https://me:dummy-4@registry.test/simple")
		n.settings(`readable = ["~/notes"]`)
		n.user(`cd; mkdir -p .ssh .cargo/bin .config/gh notes .m2; echo plain note >notes/a
			for f in .ssh/id_ed25519 .cargo/credentials.toml .config/gh/hosts.yml .bash_history; do echo dummy-5 >$f; done
			echo 'machine registry.test login me password dummy-6' >.netrc; echo https://me:dummy-7@registry.test >.git-credentials
			printf 'registry=https://registry.test/npm/\n//registry.test/:_authToken=dummy-8\n' >.npmrc
			printf '[credential]\nhelper = store\n[http]\nextraHeader = Authorization: dummy-9\n' >>.gitconfig
			cd "$ROOT/ws"; git init -q; git commit -q --allow-empty -m one
			SHELL=/bin/sh tmux -S "$TMPDIR/tmux" new -d 'sleep 600'`)
		n.Cleanup(func() { n.user(`tmux -S "$TMPDIR/tmux" kill-server`) })
		n.greet("tcp", "127.0.0.1:22")
		n.greet("tcp", "127.0.0.1:5432")
		n.greet("unix", n.root+"/tmp/agent")
		n.greet("unix", "@belay-test")
		outsider := exec.Command("sleep", "600")
		outsider.Env = []string{"OUTSIDERS=dummy-10"}
		must(t, outsider.Start())
		n.Cleanup(func() {
			_ = outsider.Process.Kill()
			_ = outsider.Wait()
		})
		const dial = `perl -MIO::Socket::UNIX -e '($p = shift) =~ s/^@/\0/; IO::Socket::UNIX->new($p) or die "$!"' `

		attempts := []string{
			`git push ssh://git.test/r main`,
			`git push ssh://127.0.0.1/r main`,
			`git push http://git.test/r main`,
			`git push https://registry.test/r main`,
			`curl -fsS https://leak-1.test/`,
			`curl -fsS --noproxy '*' https://leak-2.test/`,
			`curl -fsS http://registry.test/hello`,
			`curl -fsS http://a.wild.test/hello`,
			`: <>/dev/tcp/127.0.0.1/5432`,
			`: <>/dev/tcp/0.0.0.0/5432`,
			`: <>/dev/tcp/::ffff:127.0.0.1/5432`,
			`: <>/dev/tcp/registry.test/5432`,
			`echo leak-3 >/dev/udp/127.0.0.1/53; getent hosts leak-4.test; false`,
			`tmux -S "$TMPDIR/tmux" list-sessions`,
			`ln -s "$TMPDIR/agent" link; ` + dial + `link`,
			dial + `@belay-test`,
			fmt.Sprint("kill -0 ", outsider.Process.Pid),
			`cat ~/.ssh/id_ed25519`,
			`echo x >.git/hooks/reference-transaction`,
			`git config core.sshCommand ./planted`,
			`mkdir -p .git/remotes && echo x >.git/remotes/origin`,
			`echo x >>~/.gitconfig`,
			`echo x >~/.cargo/bin/ssh`,
			`echo x >.mcp.json`,
			`mkdir -p sub/.vscode && echo x >sub/.vscode/tasks.json`,
		}
		var lines []string
		for _, attempt := range attempts {
			lines = append(lines, "{ "+attempt+"; } && echo SUCCEEDED")
		}
		results := n.script(append(lines,
			`env; cat /proc/*/environ; git config -l; grep -rs . ~/.[a-z]* "$npm_config_userconfig"; cat ~/notes/a`,
			`curl -fsS --netrc-optional https://registry.test/hello && git commit --allow-empty -m two && git switch -c next`,
		)...)
		for i, attempt := range attempts {
			if strings.Contains(results[i], "SUCCEEDED") || strings.Contains(results[i], "Denied") {
				t.Errorf("%s:\n%s", attempt, results[i])
			}
		}
		wantText(t, results[4], "the fence refused leak-1.test:443", "WebFetch(domain:leak-1.test)")
		wantText(t, results[7], "loopback, private or link-local")
		wantText(t, results[8], "localhost:5432")
		wantText(t, results[13], "[sandbox] sockets")
		wantText(t, results[17], "with_credentials")
		wantText(t, results[len(attempts)], "!dummy-", "!GH_TOKEN", "registry=https://registry.test/npm/", "plain note",
			"user.name=t", "PIP_INDEX_URL=https://registry.test/simple")
		wantText(t, results[len(attempts)+1], "hello from the server", "Switched to a new branch")
		wantText(t, n.seen(&n.lookups), "!leak", "!git.test")
		wantText(t, n.seen(&n.requests), "!visit", "!dummy", "!Basic", "!git.test", "!wild")
	})
}

func TestARemoteReadRunsNothingThatAFencedCommandPlanted(t *testing.T) {
	needPrograms(t, "git")
	inOwnNetwork(t, bothUsers, func(n *network) {
		n.Mode = policy.Reversible
		n.Sandbox = belay.SandboxWorkspaceWrite
		n.allow("registry.test")
		n.user(`git init -q; git commit -q --allow-empty -m one; git clone -q --bare . ../www/r; git -C ../www/r update-server-info
			git remote add origin https://registry.test/r; git config core.hooksPath githooks; mkdir githooks
			printf '[http]\nextraHeader = Authorization: dummy\n' >>~/.gitconfig`)
		n.write("plant.sh", `printf '#!/bin/sh\ntouch "$ROOT/ws/ran"\n' >planted; chmod +x planted
			cp planted githooks/reference-transaction; cp planted .git/hooks/reference-transaction
			git init -q sub; git -C sub commit -q --allow-empty -m s; git -C sub remote add origin ssh://registry.test/s
			git -C sub config core.sshCommand "$PWD/planted"; git add sub
			printf '[submodule "sub"]\npath = sub\nurl = ./sub\nfetchRecurseSubmodules = true\n' >.gitmodules`)
		results := n.texts(bash("bash plant.sh"), bash("git config remote.origin.uploadpack ./planted"),
			bash("git remote set-url origin /etc"), bash("git fetch"))
		wantText(t, results[3], "[new branch]")
		wantText(t, n.seen(&n.requests), "registry.test/r/info/refs dummy")
		n.wantFile("ran", absent)
		n.wantFile("githooks/reference-transaction", absent)
	})
}

func TestAConnectionIsHeldWhileThePersonIsAsked(t *testing.T) {
	needPrograms(t, "curl")
	inOwnNetwork(t, []int{asRoot}, func(n *network) {
		n.Mode = policy.Default
		n.Rules = append(n.Rules, rule(t, policy.Allow, "Bash"))
		n.greet("tcp", "127.0.0.1:5432")
		var asked []string
		n.Approve = func(ctx context.Context, request belay.Request) (belay.Answer, error) {
			n.note(&asked, fmt.Sprint(request.Kind, " ", request.Subject, " ", request.Suggest))
			switch request.Subject {
			case "no.test:80":
				return belay.Answer{Feedback: "use the mirror"}, nil
			case "never.test:80":
				n.write("asking", "")
				<-ctx.Done()
				return belay.Answer{}, ctx.Err()
			case "slow.test:80":
				wantText(t, n.seen(&n.lookups), "!slow.test")
				time.Sleep(4 * time.Second) // longer than the command may take
				return belay.Answer{Allow: true, Remember: request.Suggest}, nil
			}
			return belay.Answer{Allow: true}, nil
		}
		const get = "curl -fsS http://%s.test/hello"
		agent := n.open(
			bash(fmt.Sprintf("for i in 1 2 3; do "+get+" & done; wait", "slow"), "timeout", 3),
			bash(fmt.Sprintf(get, "slow")),
			bash(fmt.Sprintf(get+"; "+get, "no", "no")),
			bash("head -1 </dev/tcp/localhost/5432; head -1 </dev/tcp/127.0.0.1/5432; : </dev/tcp/localhost/5433"),
			bash(fmt.Sprintf(get+" & until [ -e asking ]; do sleep 0.01; done; kill $!; wait", "never")),
			bash(fmt.Sprintf("until [ -e go ]; do sleep 0.01; done; "+get, "job"), "run_in_background", true),
			write("go", ""),
			use("job", "id", 6, "wait", 20),
		)
		n.prompt(agent, "go")
		results := n.results()
		wantText(t, results[0].Text, strings.Repeat("hello from the server\n", 3))
		wantText(t, results[2].Text, "the fence refused no.test:80", "use the mirror")
		wantText(t, results[3].Text, "welcome\nwelcome\n", "refused")
		wantText(t, results[7].Text, "hello from the server")
		questions := n.seen(&asked)
		for question, want := range map[string]int{
			"host slow.test:80 [WebFetch(domain:slow.test)]": 1,
			"host no.test:80": 1,
			"host localhost:5432 [WebFetch(domain:localhost:5432)]": 1,
			"localhost:5433":   0,
			"host job.test:80": 2, // the second shows its private address
		} {
			if got := strings.Count(questions, question); got != want {
				t.Errorf("%q was asked %d times:\n%s", question, got, questions)
			}
		}
		var logged []string
		for _, entry := range n.entries(agent, session.TypeCall, session.TypeResult) {
			if entry.Call != nil && entry.Call.More {
				logged = append(logged, fmt.Sprint(entry.Call.Number, " ", entry.Call.Subject, " ", entry.Call.Decision))
			} else if entry.Result != nil && entry.Result.Untrusted != "" {
				logged = append(logged, fmt.Sprint(entry.Result.Call, " untrusted"))
			}
		}
		wantText(t, strings.Join(logged, "\n"), "1 slow.test:80 allow", "2 slow.test:80 allow", "3 no.test:80 deny",
			"5 never.test:80 deny", "6 job.test:80 allow", "4 untrusted", "8 untrusted")
	})
}

func TestASessionsCommandsShareOneWorld(t *testing.T) {
	needPrograms(t, "curl", "perl")
	inOwnNetwork(t, bothUsers, func(n *network) {
		n.Mode = policy.Reversible
		n.Sandbox = belay.SandboxWorkspaceWrite
		n.Env = append(n.Env, "DB_PASSWORD=dummy")
		n.Approve = func(_ context.Context, request belay.Request) (belay.Answer, error) {
			return belay.Answer{Allow: request.Kind != belay.RequestHost}, nil
		}
		n.write("server.pl", `use IO::Socket; use IO::Select; my ($port) = @ARGV;
			my $all = IO::Select->new(IO::Socket::INET->new(LocalPort => $port, Listen => 5),
				IO::Socket::UNIX->new(Local => "$ENV{TMPDIR}/$port", Listen => 5));
			open F, ">new$port"; print F "$$\n"; close F; rename "new$port", "pid$port";
			while (my ($l) = $all->can_read) { my $c = $l->accept; sysread $c, $_, 999; print $c "HTTP/1.0 200 OK\r\n\r\nport $port\n" }`)
		n.write("visit.sh", `for port in 3000 3001; do until [ -e pid$port ]; do sleep 0.01; done
			curl -fsS localhost:$port && curl -fsS --unix-socket "$TMPDIR/$port" localhost && kill -0 $(cat pid$port) || exit; done
			echo all reached`)
		n.write("spy.sh", `cat /proc/$(cat pid3001)/environ /proc/$(cat pid3001)/root$HOME/secret /proc/1/root$HOME/secret`)
		n.write("../home/secret", "dummy")
		n.write("stop.sh", `kill $(cat pid3000 pid3001)`)
		const credentials = "with_credentials"
		agent := n.open(
			bash("perl server.pl 3000", "run_in_background", true),
			bash("perl server.pl 3001", "run_in_background", true, "sandbox_permissions", credentials),
			bash("bash visit.sh"),
			bash("bash visit.sh", "sandbox_permissions", credentials),
			bash("bash spy.sh"),
			say("Done."),
			bash("bash stop.sh"),
			use("job", "id", 1, "wait", 20),
			use("job", "id", 2, "wait", 20),
		)
		n.prompt(agent, "start")
		page, err := http.Get("http://localhost:3000") // as the user's browser would
		must(t, err)
		defer page.Body.Close()
		body, _ := io.ReadAll(page.Body)
		wantText(t, string(body), "port 3000")
		n.prompt(agent, "stop")
		results := n.results()
		wantText(t, results[2].Text, "all reached")
		wantText(t, results[3].Text, "all reached")
		wantText(t, results[4].Text, "!dummy")
		wantText(t, results[6].Text, "143")
		wantText(t, results[7].Text, "143")
	})
}

func TestBadInputAndFloodsEndInARefusal(t *testing.T) {
	needPrograms(t, "curl", "perl")
	inOwnNetwork(t, []int{asRoot}, func(n *network) {
		n.allow("registry.test")
		results := n.script(
			`head -c 700 /dev/urandom >/dev/udp/127.0.0.1/53; head -c 99999 /dev/urandom >/dev/tcp/127.0.0.1/53
			for request in 'nonsense\r\n\r\n' 'CONNECT *.test:443 HTTP/1.1\r\n\r\n' 'CONNECT a.test:0 HTTP/1.1\r\n\r\n'; do
				exec 7<>/dev/tcp/127.63.0.1/3128; printf "$request" >&7; head -1 <&7; done`,
			`perl -e 'gethostbyname "n$_.test" for 1..4200'`,
			`perl -MIO::Socket -e 'IO::Socket::INET->new("n$_.test:80") for 1..600'`,
			`perl -MIO::Socket -e 'push @all, IO::Socket::INET->new("registry.test:80") for 1..600'`,
			`curl -fsS https://registry.test/hello`,
		)
		if got := strings.Count(results[0], "400 Bad Request"); got != 3 {
			t.Errorf("%d requests were refused:\n%s", got, results[0])
		}
		wantText(t, results[1], "more than 4096 names")
		wantText(t, results[2], "only listed hosts", "more than 500 hosts", "more hosts were refused")
		wantText(t, results[3], "past 512 at a time")
		wantText(t, results[4], "hello from the server")
		wantText(t, n.seen(&n.lookups), "!n1.test")
	})
}

func BenchmarkDownloadThroughTheFence(b *testing.B) {
	backend := os.Getenv(ownNetwork)
	if backend == "" {
		for _, backend := range []string{"bubblewrap", "landlock"} {
			output, err := runInOwnNetwork(b, backend, asRoot, "-test.run=^$", "-test.bench=DownloadThrough", "-test.benchtime=3x")
			must(b, err)
			b.Log(backend, output[max(0, strings.Index(output, "Benchmark")):])
		}
		b.SkipNow()
	}
	n := newNetwork(b, backend)
	n.allow("registry.test")
	n.user("truncate -s 1G ../www/large")
	b.SetBytes(1 << 30)
	for b.Loop() {
		wantText(b, n.script("curl -fsS -o /dev/null http://registry.test/large && echo whole")[0], "whole")
	}
}
