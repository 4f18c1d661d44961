package agent

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/belay/belay/internal/plain"
)

// classifierVerdict is the answer that the classifier is asked for.
type classifierVerdict struct {
	Verdict string `json:"verdict"`
	Reason  string `json:"reason"`
}

var (
	// thoughts is what local models put before their answer. Some servers leave the opening tag out.
	thoughts = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^.*</think(ing)?>`) })
	// verdictLine is a verdict in words, from a model that did not keep to JSON: "**ALLOW** - it only builds".
	verdictLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?im)^[ *#`>]*(?:verdict[*: ]+)?(allow|block)[*`]* *(?:[-:.,–—]+[* ]*(.*)|\r?)$")
	})
)

// parseVerdict reads the classifier's answer. If that holds both verdicts, it is a block:
// the call's own text may have been quoted in it.
func parseVerdict(answer string) (allow bool, reason string, err error) {
	for _, found := range verdictsIn(thoughts().ReplaceAllString(answer, "")) {
		switch strings.ToLower(found.Verdict) {
		case "block":
			return false, plain.Line(found.Reason, 300), nil
		case "allow":
			allow = true
			reason = plain.Line(found.Reason, 300)
		}
	}
	if !allow {
		return false, "", errors.New("its answer was neither ALLOW nor BLOCK")
	}
	return true, reason, nil
}

// verdictsIn returns the verdicts that begin a line.
func verdictsIn(answer string) (verdicts []classifierVerdict) {
	rest := answer
	for line := range strings.Lines(answer) {
		var found classifierVerdict
		if json.NewDecoder(strings.NewReader(rest)).Decode(&found) == nil {
			verdicts = append(verdicts, found)
		}
		rest = rest[len(line):]
	}
	for _, match := range verdictLine().FindAllStringSubmatch(answer, -1) {
		verdicts = append(verdicts, classifierVerdict{Verdict: match[1], Reason: match[2]})
	}
	return verdicts
}
