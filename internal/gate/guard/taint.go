package guard

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"
)

// Taint remembers untrusted content and finds echoes of it in later calls. The
// zero value is ready, and it is safe for concurrent use. To resume a session,
// record its prompts and results again.
type Taint struct {
	// InWorkspace, if set, reports whether the workspace's files, or their names,
	// hold text. It is asked only about text that would otherwise be flagged.
	InWorkspace func(text string) bool

	mu        sync.RWMutex
	untrusted []Match // each source with its whole content
	trusted   []string
	recorded  map[uint64]bool
	seed      maphash.Seed
	// pairs is a Bloom filter of the untrusted words, alone and with the next.
	// It spares nearly every search of the content itself.
	pairs []uint64
}

// A Match is text that a call took from untrusted content.
type Match struct{ Source, Text string }

const pairBits = 1 << 24

// isNew reports whether this content has yet to be recorded. It needs the lock.
func (t *Taint) isNew(content string, kind uint64) bool {
	if t.recorded == nil {
		t.recorded = map[uint64]bool{}
		t.seed = maphash.MakeSeed()
	}
	key := maphash.String(t.seed, content) ^ kind
	defer func() { t.recorded[key] = true }()
	return !t.recorded[key]
}

// Untrusted records content from outside, such as a fetched page. Source names it for a person.
func (t *Taint) Untrusted(source, content string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.isNew(content, 0) {
		return
	}
	if t.pairs == nil {
		t.pairs = make([]uint64, pairBits/64)
	}
	// A model reads through JSON's and Markdown's escapes, so the guard does too.
	versions := []string{content}
	if strings.Contains(content, `\`) || strings.Contains(content, "&amp;") {
		plain := strings.NewReplacer(
			`\/`,
			"/",
			`\_`,
			"_",
			`\*`,
			"*",
			`\|`,
			"|",
			`\~`,
			"~",
			`\>`,
			">",
			`\-`,
			"-",
			"\\\n",
			" ",
			"&amp;",
			"&",
			"&gt;",
			">",
			"&lt;",
			"<",
		)
		versions = slices.Compact(append(versions, plain.Replace(decodeMarked(content, '\\'))))
	}
	for _, text := range versions {
		t.untrusted = append(t.untrusted, Match{source, oneLine(text)})
		eachPair(text, func(word, pair uint64) bool {
			t.pairs[word/64] |= 1 << (word % 64)
			t.pairs[pair/64] |= 1 << (pair % 64)
			return true
		})
	}
}

// Trusted records content that the user supplied: a prompt, or a file of the workspace.
func (t *Taint) Trusted(content string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isNew(content, 1) {
		t.trusted = append(t.trusted, content)
	}
}

// Check looks for something distinctive in text that came from untrusted
// content and from nowhere else. It lets ordinary code and prose pass.
func (t *Taint) Check(text string) (Match, bool) { return t.check(text, false) }

// CheckCommand is [Taint.Check] for a shell line, where any command or path counts.
func (t *Taint) CheckCommand(line string) (Match, bool) { return t.check(line, true) }

func (t *Taint) check(text string, isCommand bool) (match Match, found bool) {
	t.mu.RLock()
	empty := len(t.untrusted) == 0
	t.mu.RUnlock()
	if empty {
		return Match{}, false
	}
	cleared := map[string]bool{}
	distinctive(text, isCommand, func(piece string) bool {
		if cleared[piece] {
			return true
		}
		source, echoed, searched := t.origin(piece)
		if echoed && (t.InWorkspace == nil || !t.InWorkspace(piece)) {
			match = Match{source, piece}
			found = true
		} else if searched {
			cleared[piece] = true
		}
		return !found
	})
	return match, found
}

// origin returns the untrusted source of piece, unless trusted content holds it too.
func (t *Taint) origin(piece string) (source string, echoed, searched bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	first, possible := true, false
	eachPair(piece, func(word, pair uint64) bool {
		possible = t.pairs[word/64]&(1<<(word%64)) != 0 && (first || t.pairs[pair/64]&(1<<(pair%64)) != 0)
		first = false
		return possible
	})
	if !possible {
		return "", false, false
	}
	line := oneLine(piece)
	i := slices.IndexFunc(t.untrusted, func(u Match) bool { return holds(u.Text, line) })
	if i < 0 ||
		slices.ContainsFunc(
			t.trusted,
			func(content string) bool { return holds(content, piece) || line != piece && holds(content, line) },
		) {
		return "", false, true
	}
	return t.untrusted[i].Source, true, true
}

// holds reports whether piece stands in content, and not as part of a longer word.
func holds(content, piece string) bool {
	for at := 0; ; at++ {
		i := strings.Index(content[at:], piece)
		if i < 0 {
			return false
		}
		at += i
		if end := at + len(piece); (at == 0 || folding[content[at-1]] == 0 || folding[piece[0]] == 0) &&
			(end == len(content) || folding[content[end]] == 0 || folding[piece[len(piece)-1]] == 0) {
			return true
		}
	}
}

// eachPair hashes each run of letters and digits, alone and with the run before it.
func eachPair(text string, yield func(word, pair uint64) bool) {
	const mix = 0x9e3779b97f4a7c15
	var previous, current uint64
	for i := 0; i <= len(text); i++ {
		if i < len(text) && folding[text[i]] != 0 {
			current = current*33 + uint64(folding[text[i]])
		} else if current != 0 {
			if !yield(current*mix>>40, (previous*mix+current)*mix>>40) {
				return
			}
			previous = current
			current = 0
		}
	}
}

// oneLine turns each run of white space into one blank, and drops quotes, which a model adds and removes freely.
func oneLine(text string) string {
	out := make([]byte, 0, len(text))
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\'':
			// Unless it parts two words, as in href="x".
			if len(out) > 0 && folding[out[len(out)-1]] != 0 && i+1 < len(text) && folding[text[i+1]] != 0 {
				out = append(out, c)
			}
		case c > ' ':
			out = append(out, c)
		case len(out) > 0 && out[len(out)-1] != ' ':
			out = append(out, ' ')
		}
	}
	return strings.TrimSuffix(string(out), " ")
}
