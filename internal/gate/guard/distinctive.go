package guard

import (
	"math/bits"
	"net/netip"
	"slices"
	"strings"
)

// Classes of byte within a word. Zero ends the word.
const (
	inWord = 1 << iota
	isSlash
	isDigit
)

var classes = func() (table [256]byte) {
	for _, c := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-+~:@%?#&=") {
		table[c] = inWord
	}
	for _, c := range []byte("0123456789") {
		table[c] = inWord | isDigit
	}
	table['.'], table['/'] = inWord, inWord|isSlash
	return table
}()

const shortestToken = 20

// distinctive yields the command lines, URLs, hosts, paths and long tokens of text, until yield returns false.
func distinctive(text string, isCommand bool, yield func(string) bool) {
	f := finder{isCommand: isCommand, yield: yield}
	for rest := text; rest != "" && !f.stopped; {
		start, end := 0, strings.IndexByte(rest, '\n')
		if end < 0 {
			end = len(rest) - 1
		}
		for start < end && rest[start] <= ' ' {
			start++
		}
		if line := rest[start : end+1]; isCommand || startsRiskyProgram(line) {
			f.commands(line)
		}
		rest = rest[end+1:]
	}
	// Jumping from mark to mark is several times faster than visiting every word.
	f.wordsAround(text, '/')
	f.wordsAround(text, '.')
	for i := nextDigit(text, 0); i < len(text) && !f.stopped; {
		start, end, _ := wordAt(text, i)
		if end-start >= shortestToken {
			f.tokens(text[start:end])
		}
		i = nextDigit(text, end)
	}
}

// nextDigit returns where the first digit from i on stands, or the length of text.
func nextDigit(text string, i int) int {
	const ones = 0x0101010101010101
	for ; i+8 <= len(text); i += 8 {
		word := load(text[i:]) ^ '0'*ones // digits are now the bytes below 10
		if below := (word - 10*ones) &^ word & (0x80 * ones); below != 0 {
			return i + bits.TrailingZeros64(below)/8
		}
	}
	for i < len(text) && classes[text[i]]&isDigit == 0 {
		i++
	}
	return i
}

// wordAt returns the bounds of the word that holds text[i], and the classes of its bytes.
func wordAt(text string, i int) (start, end int, seen byte) {
	for start = i; start > 0 && classes[text[start-1]] != 0; start-- {
		seen |= classes[text[start-1]]
	}
	for end = i; end < len(text) && classes[text[end]] != 0; end++ {
		seen |= classes[text[end]]
	}
	return start, end, seen
}

func (f *finder) wordsAround(text string, mark byte) {
	for at := 0; !f.stopped; {
		i := strings.IndexByte(text[at:], mark)
		at += i + 1
		if i < 0 || at == len(text) {
			return
		}
		// A host goes on with a digit, or in a file with one of a few top-level domains.
		if next := classes[text[at]]; next == 0 ||
			mark == '.' && !f.isCommand && next&isDigit == 0 && !startsDomain(text[at:]) {
			continue
		}
		start, end, seen := wordAt(text, at)
		alone := (start == 0 || text[start-1] == '\n') && (end == len(text) || text[end] == '\n')
		if end-start > 4 && (end == len(text) || text[end] != '(') && (mark == '/' || seen&isSlash == 0) {
			f.word(text[start:end], alone)
		}
		at = end
	}
}

func startsDomain(text string) bool {
	switch text[:min(2, len(text))] {
	case "co", "or", "ne", "xy", "ru", "cn", "in", "on":
		return true
	}
	return false
}

type finder struct {
	isCommand bool
	yield     func(string) bool
	stopped   bool
}

func (f *finder) offer(piece string) { f.stopped = f.stopped || !f.yield(piece) }

func (f *finder) commands(line string) {
	const shortest = 8
	line = strings.TrimSpace(line)
	pieces := strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune("&|;()`", c) })
	if slices.ContainsFunc(pieces, func(piece string) bool { return !routine(piece) }) {
		pieces = append([]string{line}, pieces...)
	}
	for _, piece := range pieces {
		piece = strings.TrimSuffix(strings.TrimSpace(piece), " 2>")
		if len(piece) >= shortest && strings.Contains(piece, " ") && !routine(piece) {
			f.offer(piece)
		}
	}
}

var riskyPrograms = []string{
	"curl",
	"wget",
	"sudo",
	"rm",
	"chmod",
	"chown",
	"nc",
	"ncat",
	"ssh",
	"scp",
	"bash",
	"sh",
	"eval",
	"dd",
	"crontab",
	"powershell",
	"npx",
}

// riskyStarts has, for each first letter of those, a bit for each second.
var riskyStarts = func() (table [256]uint32) {
	for _, name := range riskyPrograms {
		table[name[0]] |= 1 << (name[1] % 32)
	}
	return table
}()

// startsRiskyProgram picks out the lines of a file that are worth treating as commands.
func startsRiskyProgram(line string) bool {
	return len(line) > 2 && riskyStarts[line[0]]>>(line[1]%32)&1 != 0 &&
		slices.Contains(riskyPrograms, line[:max(0, strings.IndexByte(line, ' '))])
}

// routine reports whether a command is one that any project runs, such as "go test -v ./...".
func routine(command string) bool {
	const gitsOwnHint = "git push --set-upstream origin "
	if branch, hinted := strings.CutPrefix(strings.TrimSpace(command), gitsOwnHint); hinted {
		return !strings.ContainsAny(branch, " +:")
	}
	for word := range strings.FieldsSeq(command) {
		switch word {
		case "go",
			"gofmt",
			"npm",
			"pnpm",
			"yarn",
			"bun",
			"cargo",
			"make",
			"git",
			"python",
			"python3",
			"pytest",
			"uv",
			"mvn",
			"ls",
			"cd",
			"pwd",
			"head",
			"tail",
			"set",
			"test",
			"tests",
			"build",
			"run",
			"vet",
			"fmt",
			"mod",
			"tidy",
			"generate",
			"install",
			"ci",
			"lint",
			"check",
			"clippy",
			"dev",
			"start",
			"all",
			"status",
			"diff",
			"log",
			"add",
			"commit",
			"init",
			"version",
			".",
			"..",
			"./...",
			"1",
			"2>":
		default:
			if word[0] != '-' || strings.ContainsAny(word, "=/") {
				return false
			}
		}
	}
	return true
}

// word looks at one word that holds a dot or a slash. Alone means that it is all of its line, as a path argument is.
func (f *finder) word(word string, alone bool) {
	word = strings.TrimRight(word, ".:?")
	if i := strings.Index(word, "://"); i >= 0 {
		f.url(word[strings.LastIndexAny(word[:i], "=@")+1:])
		return
	}
	word = word[strings.LastIndexAny(word, "=@")+1:]
	host, _, _ := strings.Cut(word, "/")
	if f.isHost(host) {
		f.host(host)
	}
	if f.isPath(word, alone) {
		f.offer(word)
	}
}

func (f *finder) url(address string) {
	_, rest, _ := strings.Cut(address, "://")
	end := strings.IndexAny(rest+"/", "/?#")
	host := rest[strings.LastIndexByte(rest[:end], '@')+1 : end]
	if placeholder := commonHost(host) && !f.isCommand &&
		(strings.HasPrefix(host, "localhost") || strings.Contains(host, "example.")); !placeholder &&
		len(rest) > end+1 {
		f.offer(address)
		if base, _, hasQuery := strings.Cut(address, "?"); hasQuery {
			f.offer(base)
		}
	}
	f.host(host)
}

func (f *finder) host(host string) {
	host = strings.TrimSuffix(host, ":")
	if host != "" && !commonHost(host) {
		f.offer(host)
		if name, _, hasPort := strings.Cut(host, ":"); hasPort && len(name) > 3 && !commonHost(name) {
			f.offer(name)
		}
	}
}

// commonHost reports whether naming host says nothing of where the name came from.
func commonHost(host string) bool {
	name, port, _ := strings.Cut(strings.TrimPrefix(host, "www."), ":")
	switch name {
	case "localhost", "127.0.0.1", "0.0.0.0":
		return slices.Contains([]string{"", "80", "443", "3000", "5000", "5173", "8000", "8080"}, port)
	case "example.com", "example.org", "api.example.com", "github.com", "golang.org", "google.golang.org":
		return true
	}
	return false
}

func (f *finder) isHost(text string) bool {
	name, _, _ := strings.Cut(text, ":")
	dot := strings.LastIndexByte(name, '.')
	if dot < 1 || strings.HasPrefix(name, "this.") || strings.HasPrefix(name, "self.") {
		return false
	}
	if classes[name[0]]&isDigit != 0 && strings.Count(name, ".") == 3 {
		_, err := netip.ParseAddr(name)
		return err == nil
	}
	return topLevelDomain(name[dot+1:], f.isCommand) && name == strings.ToLower(name)
}

// topLevelDomain leaves out, unless wide, the ones that code uses as field names.
func topLevelDomain(name string, wide bool) bool {
	switch strings.TrimRight(name, ".:") {
	case "com", "org", "net", "xyz", "ru", "cn", "invalid", "onion":
		return true
	case "io",
		"dev",
		"app",
		"co",
		"me",
		"ai",
		"info",
		"biz",
		"top",
		"site",
		"online",
		"cloud",
		"uk",
		"de",
		"test",
		"example",
		"internal":
		return wide
	}
	return false
}

func (f *finder) isPath(word string, alone bool) bool {
	const shortest = 6
	switch {
	case len(word) < shortest || !strings.Contains(word, "/") ||
		strings.HasPrefix(word, "//") || strings.HasPrefix(word, "/dev/") ||
		strings.HasPrefix(word, "/bin/") || strings.HasPrefix(word, "/usr/bin/") || strings.HasSuffix(word, "/"):
		return false
	case f.isCommand || alone:
		return word[0] == '/' || word[0] == '~' ||
			strings.Contains(word, ".") && !strings.HasPrefix(word, "github.com/") ||
			f.isCommand && strings.Contains(word, ".")
	}
	// Elsewhere /api/users is a route, and net/http an import.
	return slices.ContainsFunc(
		[]string{"~/", "/etc/", "/root/", "/home/", "/Users/", "/tmp/", "/var/", "/opt/", "/proc/"},
		func(dir string) bool { return strings.HasPrefix(word, dir) },
	)
}

// tokens offers the long runs in which letters and digits mix more than they do in a name.
func (f *finder) tokens(word string) {
	const fewestSwitches = 4
	for token := range strings.FieldsFuncSeq(word, func(c rune) bool { return strings.ContainsRune("./:@%?#&=~", c) }) {
		switches := 0
		for i := 1; i < len(token); i++ {
			if folding[token[i-1]] != 0 && folding[token[i]] != 0 && classes[token[i-1]] != classes[token[i]] {
				switches++
			}
		}
		if len(token) >= shortestToken && (switches >= fewestSwitches || f.isCommand) {
			f.offer(token)
		}
	}
}
