package belay_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// publish fills the server with one package of each kind, and points each tool there from a file that also holds a token.
const publish = `cd "$ROOT/www"; build=$ROOT/build; url=https://registry.test
pack() { (cd "$build" && python3 -m zipfile -c "$@"); }
mkdir -p go/example.test/m/@v "$build/example.test/m@v1.0.0" ~/.config/{go,pip} ~/.cargo ~/.m2
echo 'module example.test/m' | tee go/example.test/m/@v/v1.0.0.mod >"$build/example.test/m@v1.0.0/go.mod"
echo '{"Version":"v1.0.0"}' >go/example.test/m/@v/v1.0.0.info
(cd "$build"; python3 -c 'import sys, zipfile; zipfile.ZipFile(sys.argv[1], "w").write("example.test/m@v1.0.0/go.mod")' \
	"$ROOT/www/go/example.test/m/@v/v1.0.0.zip")
printf 'GOPROXY=https://me:dummy@registry.test/go\nGOSUMDB=off\nGOFLAGS=-modcacherw\n' >~/.config/go/env

mkdir -p npm "$build/package/.vscode"; echo '{"name":"m","version":"1.0.0"}' >"$build/package/package.json"
touch "$build/package/.vscode/settings.json"; tar czf npm/m.tgz -C "$build" package
echo '{"name":"m","versions":{"1.0.0":{"name":"m","version":"1.0.0","dist":{"tarball":"'$url'/npm/m.tgz"}}}}' >npm/m
printf 'registry=%s/npm/\n//registry.test/:_authToken=dummy\naudit=false\nupdate-notifier=false\n' $url >~/.npmrc
cp ~/company.pem ~/npm.pem; printf 'cafile=%s/npm.pem\nfetch-retries=0\n' ~ >>~/.npmrc

mkdir -p simple/m "$build/m-1.0.dist-info"; touch "$build/m-1.0.dist-info/RECORD"
printf 'Metadata-Version: 2.1\nName: m\nVersion: 1.0\n' >"$build/m-1.0.dist-info/METADATA"
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >"$build/m-1.0.dist-info/WHEEL"
pack "$ROOT/www/simple/m/m-1.0-py3-none-any.whl" m-1.0.dist-info
printf '[global]\nindex-url = https://me:dummy@registry.test/simple\ndisable-pip-version-check = true\n' >~/.config/pip/pip.conf

mkdir -p crates/1 "$build/m-1.0.0/src"; touch "$build/m-1.0.0/src/lib.rs"
printf '[package]\nname = "m"\nversion = "1.0.0"\n' >"$build/m-1.0.0/Cargo.toml"; tar czf crates/m.crate -C "$build" m-1.0.0
echo '{"dl":"'$url'/crates/{crate}.crate"}' >crates/config.json
echo '{"name":"m","vers":"1.0.0","deps":[],"features":{},"cksum":"'$(sha256sum <crates/m.crate | cut -c-64)'"}' >crates/1/m
printf '[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+%s/crates/"\n' $url >~/.cargo/config.toml
printf '[registry]\ntoken = "dummy"\n' >~/.cargo/credentials.toml

mkdir -p maven/t/m/1; id='<groupId>t</groupId><artifactId>m</artifactId><version>1</version>'
echo "<project><modelVersion>4.0.0</modelVersion>$id<packaging>pom</packaging></project>" >maven/t/m/1/m-1.pom
sha1sum <maven/t/m/1/m-1.pom | cut -c-40 >maven/t/m/1/m-1.pom.sha1
echo "<settings><servers><server><id>own</id><username>me</username><password>dummy</password></server></servers>
	<mirrors><mirror><id>own</id><url>$url/maven</url><mirrorOf>*</mirrorOf></mirror></mirrors></settings>" >~/.m2/settings.xml
keytool -importcert -noprompt -file ~/company.pem -keystore "$ROOT/trust.jks" -storetype jks -storepass public-store

git init -q "$build/r"; git -C "$build/r" commit -q --allow-empty -m one; git clone -q --bare "$build/r" r; git -C r update-server-info

cd "$ROOT/ws"; mkdir src; touch src/lib.rs; echo '{}' >package.json
printf 'module w\nrequire example.test/m v1.0.0\n' >go.mod
printf '[package]\nname = "w"\nversion = "1.0.0"\n[dependencies]\nm = "1"\n' >Cargo.toml
echo "<project><modelVersion>4.0.0</modelVersion><parent>$id</parent><artifactId>w</artifactId></project>" >pom.xml`

func needTools(t *testing.T, programs ...string) {
	if testing.Short() {
		t.Skip("it starts many large programs")
	}
	needPrograms(t, programs...)
}

// keepToolchains lets the version managers in the real home find what they installed.
func (n *network) keepToolchains() {
	for name, usual := range map[string]string{"RUSTUP_HOME": "/.rustup", "PYENV_ROOT": "/.pyenv"} {
		dir := os.Getenv(name)
		if dir == "" {
			dir = os.Getenv("HOME") + usual
		}
		n.Env = append(n.Env, name+"="+dir)
	}
}

func (n *network) allSucceed(lines ...string) {
	n.Helper()
	var scripts []string
	for _, line := range lines {
		scripts = append(scripts, line+" && echo SUCCEEDED")
	}
	for i, result := range n.script(scripts...) {
		if !strings.Contains(result, "SUCCEEDED") {
			n.Errorf("%s:\n%s", lines[i], result)
		}
	}
}

func (n *network) fetchWithEveryTool() {
	n.keepToolchains()
	n.allow("registry.test")
	const java = "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -Duser.home=%[1]s/home -Djavax.net.ssl.trustStore=%[1]s/trust.jks"
	n.Env = append(n.Env, fmt.Sprintf(java, n.root))
	n.user(publish)
	n.allSucceed(
		"go mod download example.test/m",
		"npm install m@1.0.0",
		`"$(python3 -c 'import sys; print(sys.executable)')" -m pip install --no-cache-dir --target py m`,
		"cargo fetch",
		"mvn -q -B validate",
		"git clone https://registry.test/r",
		"curl -fsS https://registry.test/hello http://registry.test/hello http://registry.test/hello",
		`node -e 'fetch("https://registry.test/hello").then(r => process.exit(r.ok ? 0 : 1))'`,
	)
	wantText(n, n.seen(&n.requests), "v1.0.0.zip", "m.tgz", "any.whl", "m.crate", "m-1.pom", "r/info/refs", "!Basic", "!Bearer")
}

var packageTools = []string{"go", "npm", "node", "python3", "cargo", "mvn", "keytool", "git", "curl"}

func TestPackageManagersWorkThroughTheFence(t *testing.T) {
	needTools(t, packageTools...)
	inOwnNetwork(t, []int{asRoot}, (*network).fetchWithEveryTool)
}

func TestPackageManagersWorkBehindACompanyProxy(t *testing.T) {
	needTools(t, packageTools...)
	inOwnNetwork(t, []int{asRoot}, func(n *network) {
		n.companyProxy()
		n.fetchWithEveryTool()
		wantText(t, n.seen(&n.lookups), "!registry.test") // so all went by the proxy
		wantText(t, n.seen(&n.proxied), "CONNECT registry.test:443", "GET http://registry.test/hello")

		n.allow("inside.test")
		results := n.script("env; curl -fsS http://inside.test/hello", "curl -fsS -x 127.63.0.1:3128 https://other.test/hello")
		wantText(t, results[0], "hello from the server", "!dummy")
		wantText(t, results[1], "the fence refused other.test:443")
		wantText(t, n.seen(&n.proxied), "!inside.test", "!other.test")
	})
}

func TestOwnListenersNeedNoRule(t *testing.T) {
	needTools(t, "go", "node", "chromium")
	cache, err := exec.Command("go", "env", "GOCACHE").Output() // a cold one takes a minute
	must(t, err)
	inOwnNetwork(t, []int{asRoot}, func(n *network) {
		n.Env = append(n.Env, "GOCACHE="+strings.TrimSpace(string(cache)), "CGO_ENABLED=0")
		n.write("go.mod", "module w\ngo 1.24\n")
		n.write("w_test.go", `package w
			import ("net"; "testing")
			func TestDial(t *testing.T) {
				l, _ := net.Listen("tcp", ":0")
				if _, err := net.Dial("tcp", l.Addr().String()); err != nil { t.Fatal(err) }
			}`)
		n.write("server.js", `require("http").createServer((_, r) => r.end("<p>the dev server"))
			.listen(5173, () => require("fs").writeFileSync("up", ""))`)
		n.allSucceed(
			"go test -count=1 -vet=off .",
			`node server.js & until [ -e up ]; do sleep 0.02; done; trap 'kill $!' EXIT
			chromium --headless --no-sandbox --dump-dom http://localhost:5173 | grep "the dev server"`,
		)
	})
}
