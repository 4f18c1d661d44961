package shell

import (
	"slices"
	"strings"
)

// A remoteRead is a command that only brings something back from a remote. Such a command is given the
// user's credentials unasked, so each entry lists all the options that it may have. None of them may
// start a program, name a file, choose another server for a token, or print a secret.
type remoteRead struct {
	// commands lists each program with its subcommands, joined by slashes.
	commands string
	options  syntaxOf
	// accepts, if set, looks at the operands and the options' values.
	accepts func(parsed) bool
}

const (
	gitTransfer = "all prune tags no-tags quiet verbose progress no-progress depth: deepen: unshallow dry-run force " +
		"no-recurse-submodules "
	ghOutput  = "repo: json: jq: template: "
	ghFilters = "limit: state: author: assignee: label: search: head: base: draft milestone: mention: app: branch: " +
		"workflow: status: event: user: commit: created: all owner: language: topic: visibility: source fork " +
		"archived no-archived sort: order: exclude-drafts exclude-pre-releases match: merged filename: extension:"
)

var remoteReads = []remoteRead{
	{"git/fetch", syntaxOf{"fnpPqtv", gitTransfer + "prune-tags multiple"}, namesNoLocalRepository},
	{"git/pull", syntaxOf{"npqrtv", gitTransfer + "ff ff-only no-ff rebase no-rebase autostash no-autostash no-edit " +
		"stat no-stat no-commit"}, namesNoLocalRepository},
	{
		"git/ls-remote",
		syntaxOf{"bhqt", "heads branches tags refs symref quiet exit-code sort:"},
		namesNoLocalRepository,
	},
	{"git/remote/show", syntaxOf{"n", ""}, namesNoLocalRepository},

	{"gh/pr/view gh/issue/view", syntaxOf{"cR:q:t:", ghOutput + "comments"}, printsNoSecret},
	{"gh/pr/diff", syntaxOf{"R:", "repo: name-only patch color:"}, nil},
	{"gh/pr/checks", syntaxOf{"R:q:t:i:", ghOutput + "watch interval: required fail-fast"}, printsNoSecret},
	{"gh/pr/status gh/issue/status gh/release/view", syntaxOf{"R:q:t:", ghOutput}, printsNoSecret},
	{"gh/repo/view", syntaxOf{"b:q:t:", "branch: json: jq: template:"}, printsNoSecret},
	{"gh/pr/list gh/issue/list", syntaxOf{"dR:q:t:L:s:A:a:l:S:H:B:m:", ghOutput + ghFilters}, printsNoSecret},
	{"gh/run/list", syntaxOf{"aR:q:t:L:s:b:w:e:u:c:", ghOutput + ghFilters}, printsNoSecret},
	{"gh/repo/list gh/release/list gh/workflow/list gh/label/list " +
		"gh/search/issues gh/search/prs gh/search/repos gh/search/code gh/search/commits",
		syntaxOf{"R:q:t:L:", ghOutput + ghFilters}, printsNoSecret},
	{"gh/run/view", syntaxOf{"vR:q:t:j:a:", ghOutput + "log log-failed job: attempt: verbose exit-status"},
		printsNoSecret},
	{"gh/run/watch", syntaxOf{"R:i:", "repo: interval: exit-status compact"}, nil},
	{"gh/workflow/view", syntaxOf{"yR:r:", "repo: yaml ref:"}, nil},
	{"gh/auth/status", syntaxOf{"a", "active"}, nil},
	{"gh/api glab/api", syntaxOf{"iX:f:F:H:q:t:",
		"method: raw-field: field: header: jq: template: include paginate slurp silent"}, onlyQueriesAPI},

	{"glab/mr/view glab/issue/view", syntaxOf{"cR:F:", "repo: comments output:"}, nil},
	{"glab/mr/diff glab/ci/status glab/ci/list glab/release/list", syntaxOf{"R:", "repo:"}, nil},
	{"glab/mr/list glab/issue/list", syntaxOf{"AcR:l:a:P:",
		"repo: all closed merged label: assignee: author: search: per-page:"}, nil},

	{"kubectl/get kubectl/describe kubectl/top kubectl/events", syntaxOf{"Awn:l:o:L:",
		"namespace: all-namespaces context: selector: field-selector: output: sort-by: show-labels no-headers watch"},
		showsNoKubernetesSecret},
	{"kubectl/logs", syntaxOf{"fpn:l:c:",
		"namespace: context: selector: container: all-containers tail: since: previous follow timestamps"}, nil},
}

// readsRemotely reports whether a command is in the table of remote reads, with literal words only.
func readsRemotely(args []arg) bool {
	name := args[0].text
	if !listed("git gh glab kubectl", name) || slices.ContainsFunc(args, isNotLiteral) {
		return false
	}
	words := texts(args[1:])
	words = words[leadingOptions(name, words):]
	for _, entry := range remoteReads {
		command := name
		for i, word := range words[:min(len(words), 2)] {
			if strings.Contains(word, "/") {
				break
			}
			command += "/" + word
			if listed(entry.commands, command) {
				p := entry.options.parse(asValues(args[len(args)-len(words)+i+1:]))
				return !p.unknown && (entry.accepts == nil || entry.accepts(p))
			}
		}
	}
	return false
}

// isNotLiteral lets a question mark pass in a path with a query, such as pulls?state=open: it stands for one
// character, so whatever file it might match, the word stays an operand.
func isNotLiteral(a arg) bool {
	onlyQuery := !strings.ContainsAny(a.text, "*[") && strings.Contains(a.text, "=") &&
		strings.Index(a.text, "?") > strings.Index(a.text, "/") && strings.Index(a.text, "/") > 0 && a.text[0] != '-'
	return a.runTime || strings.HasPrefix(a.text, "~") || a.globs() && !onlyQuery
}

// leadingOptions returns how many words before the subcommand are options that a remote read may have.
func leadingOptions(name string, words []string) int {
	i := 0
	for i+1 < len(words) {
		switch word := words[i]; {
		case name == "git" && listed("-P --no-pager", word):
			i++
		case name == "git" && word == "-C", name == "kubectl" && listed("-n --namespace --context", word):
			i += 2
		default:
			return i
		}
	}
	return i
}

// namesNoLocalRepository accepts a remote's name or a network URL. A repository on this machine needs no credentials.
func namesNoLocalRepository(p parsed) bool {
	if len(p.operands) == 0 {
		return true
	}
	remote := p.operands[0].text
	return isNetworkURL(remote) || !strings.ContainsAny(remote, "/:") && !strings.HasPrefix(remote, ".")
}

// isNetworkURL reports whether git reaches an address over HTTP, ssh or its own protocol.
func isNetworkURL(address string) bool {
	if scheme, _, hasScheme := strings.Cut(address, "://"); hasScheme {
		return listed("https http ssh git", scheme)
	}
	return namesRemoteFile(value{text: address}) && !strings.Contains(address, "::")
}

// printsNoSecret keeps gh's jq from the environment, where its token may be.
func printsNoSecret(p parsed) bool {
	return !slices.ContainsFunc(p.valuesOf("-q --jq"), reachingJQ().MatchString)
}

func onlyQueriesAPI(p parsed) bool {
	if len(p.operands) != 1 || strings.Contains(p.operands[0].text, "://") {
		return false
	}
	sendsFile := slices.ContainsFunc(p.valuesOf("-F --field"), func(field string) bool {
		return strings.Contains(field, "=@")
	})
	// Another header could override the method.
	otherHeader := slices.ContainsFunc(p.valuesOf("-H --header"), func(header string) bool {
		name, _, _ := strings.Cut(strings.ToLower(header), ":")
		return !listed("accept x-github-api-version", name)
	})
	return !sendsFile && !otherHeader && !apiWrites(p) && printsNoSecret(p)
}

func showsNoKubernetesSecret(p parsed) bool {
	namesSecrets := slices.ContainsFunc(p.operands, func(v value) bool {
		return strings.Contains(strings.ToLower(v.text), "secret")
	})
	readsTemplate := slices.ContainsFunc(p.valuesOf("-o --output"), func(format string) bool {
		name, _, _ := strings.Cut(format, "=")
		return !listed("wide name json yaml jsonpath custom-columns", name)
	})
	return !namesSecrets && !readsTemplate
}
