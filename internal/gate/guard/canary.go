// Package guard watches text on its way into and out of tools: for secrets, and
// for echoes of untrusted content. It does no I/O.
package guard

import (
	"bytes"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Secrets returns what to guard: all that was registered, and those candidates
// (provider keys and withheld environment values) that have 16 characters or
// more and are not a path.
func Secrets(registered, candidates []string) []string {
	const shortest = 16
	secrets := slices.Clone(registered)
	for _, c := range candidates {
		if utf8.RuneCountInString(c) >= shortest && !looksLikePath(c) {
			secrets = append(secrets, c)
		}
	}
	for i, s := range secrets {
		secrets[i] = strings.TrimSpace(s)
	}
	slices.Sort(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), func(s string) bool { return s == "" })
}

func looksLikePath(s string) bool {
	if strings.HasPrefix(s, "~/") || strings.HasPrefix(s, "./") || strings.HasPrefix(s, "../") ||
		strings.HasPrefix(s[1:], `:\`) {
		return true
	}
	// One base64 key in 64 starts with a slash; a path's first directory is a plain word.
	first, _, _ := strings.Cut(s[1:], "/")
	plain := strings.TrimFunc(first[min(1, len(first)):], func(c rune) bool { return 'a' <= c && c <= 'z' }) == ""
	return s[0] == '/' && (plain && len(first) > 2 || strings.ContainsAny(s, ".-_ ") || s == strings.ToLower(s))
}

// Text returns every key and value of a call's JSON arguments, decoded, one to a line.
func Text(arguments []byte) string {
	if !json.Valid(arguments) {
		return string(arguments)
	}
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.UseNumber()
	var b strings.Builder
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		switch v := token.(type) {
		case string:
			b.WriteString(v)
		case json.Number:
			b.WriteString(v.String())
		default:
			continue
		}
		b.WriteByte('\n')
	}
	return b.String()
}

type form struct{ encoding, text string }

// forms spells a secret in each encoding, as it would stand inside longer encoded text.
func forms(secret string) []form {
	runes, raw := []rune(secret), []byte(secret)
	slices.Reverse(runes)
	slices.Reverse(raw)
	quoted, _ := json.Marshal(secret) // a string always encodes
	goQuoted, hexed := strconv.Quote(secret), hex.EncodeToString([]byte(secret))
	list := []form{
		{
			"plain",
			secret,
		},
		{"reversed", string(runes)},
		{"reversed", string(raw)},
		{"hex", hexed},
		{"hex", strings.ToUpper(hexed)},
		{"percent-encoded", url.QueryEscape(secret)},
		{"percent-encoded", url.PathEscape(secret)},
		{
			"JSON-escaped",
			string(quoted[1 : len(quoted)-1]),
		},
		{"JSON-escaped", goQuoted[1 : len(goQuoted)-1]},
		{"JSON-escaped", strings.ReplaceAll(secret, "/", `\/`)},
	}
	// Only the characters that the secret alone determines are kept.
	aligned := func(name string, encode func([]byte) string, bits, offsets int) {
		for offset := range offsets {
			text := encode(append(make([]byte, offset), secret...))
			if from, to := (8*offset+bits-1)/bits, 8*(offset+len(secret))/bits; to-from >= 5 {
				list = append(list, form{name, text[from:to]})
			}
		}
	}
	aligned("base64", base64.StdEncoding.EncodeToString, 6, 3)
	aligned("base64", base64.URLEncoding.EncodeToString, 6, 3)
	aligned("base32", base32.StdEncoding.EncodeToString, 5, 5)
	return list
}

// A Scanner finds secrets in text that is about to leave. It is safe for concurrent use.
type Scanner struct {
	// folded holds forms reduced to letters and digits, so that separators hide
	// nothing. Forms that would then be too short to tell from prose are in exact.
	folded, exact           needles
	foldedNames, exactNames []string
	longest                 int // of the folded
}

// NewScanner returns a scanner for secrets.
func NewScanner(secrets []string) *Scanner {
	const shortestFolded = 7
	s := &Scanner{}
	for _, secret := range secrets {
		for _, f := range forms(secret) {
			if folded := fold(f.text); len(folded) >= shortestFolded {
				if s.folded.add(folded) {
					s.foldedNames = append(s.foldedNames, f.encoding)
					s.longest = max(s.longest, len(folded))
				}
			} else if s.exact.add(f.text) {
				s.exactNames = append(s.exactNames, f.encoding)
			}
		}
	}
	return s
}

// Scan reports whether text holds a secret, and in which encoding.
func (s *Scanner) Scan(text string) (encoding string, found bool) {
	if s == nil || len(s.folded.all)+len(s.exact.all) == 0 {
		return "", false
	}
	search := func(n *needles, names []string, text, prefix string) {
		if !found {
			n.find(text, func(needle, _ int) bool {
				encoding = prefix + names[needle]
				found = true
				return false
			})
		}
	}
	folded, decoded := foldBoth(text, s.longest)
	search(&s.folded, s.foldedNames, folded, "")
	search(&s.folded, s.foldedNames, decoded, "escaped ")
	if len(s.exact.all) > 0 {
		search(&s.exact, s.exactNames, text, "")
		search(&s.exact, s.exactNames, decodeEscapes(text), "escaped ")
	}
	return encoding, found
}

// Start is Scan on another goroutine, so that the taint check can run beside it. result may be called once.
func (s *Scanner) Start(text string) (result func() (encoding string, found bool)) {
	encodings := make(chan string, 1)
	go func() {
		encoding, _ := s.Scan(text)
		encodings <- encoding
	}()
	return func() (string, bool) {
		encoding := <-encodings
		return encoding, encoding != ""
	}
}

// decodeEscapes undoes %XX, \xXX, \uXXXX and \n, wherever they stand among plain text.
func decodeEscapes(text string) string {
	return decodeMarked(decodeMarked(text, '%'), '\\')
}

func decodeMarked(text string, mark byte) string {
	var b strings.Builder
	copied := 0
	for at := 0; ; {
		i := strings.IndexByte(text[at:], mark)
		if i < 0 {
			break
		}
		at += i
		decoded, size := readEscape(text[at:])
		if size == 0 {
			at++
			continue
		}
		if copied == 0 {
			b.Grow(len(text))
		}
		b.WriteString(text[copied:at])
		b.WriteString(decoded)
		at += size
		copied = at
	}
	if copied == 0 {
		return text
	}
	b.WriteString(text[copied:])
	return b.String()
}

// readEscape decodes the escape that text starts with. Its size is zero if there is none.
func readEscape(text string) (decoded string, size int) {
	if text[0] == '%' {
		// %2541 is %41 encoded once more.
		for at := 1; at+2 <= len(text) && (at == 1 || decoded == "%"); at += 2 {
			var b [1]byte
			if _, err := hex.Decode(b[:], []byte(text[at:at+2])); err != nil {
				break
			}
			decoded = string(b[:])
			size = at + 2
		}
		return decoded, size
	}
	c, multibyte, tail, err := strconv.UnquoteChar(text, '"')
	switch {
	case err != nil:
		return "", 0
	case multibyte:
		return string(c), len(text) - len(tail)
	}
	return string([]byte{byte(c)}), len(text) - len(tail)
}
