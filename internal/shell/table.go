package shell

import (
	"slices"
)

// A role is what a program does with its operands.
type role int

const (
	readsFiles      role = iota
	takesText            // options and operands alike are only text
	formatsText          // printf
	namesThings          // operands are not paths
	setsOptions          // set
	mayReadFiles         // any operand could be a file that is read
	testsFiles           // test
	listsFiles           // reads them, or the current directory
	searchesFiles        // a pattern, then files
	editsStream          // sed
	runsFilter           // a program, then files
	filtersJSON          // jq
	formatsDate          // date
	takesNothing         // an operand would set something
	readsThenWrites      // an input, then an output
	writesFiles
	setsAttribute // a mode or an owner, then files
	removesFiles
	copiesFiles
	movesFiles
	convertsFiles // dd
	sourcesFile
	sendsFiles // curl
)

type program struct {
	syntaxOf
	role     role
	readOnly bool // when given only the options listed
}

const digits = "0123456789"

const withSubcommands = "git go npm pnpm yarn bun cargo rustup docker podman kubectl helm terraform gh glab pip " +
	"pip3 uv poetry bundle gem dotnet mvn gradle " +
	"make just task rake mix composer swift brew apt apt-get systemctl aws gcloud az golangci-lint ruff"

func programFor(name string) (program, bool) {
	if p, ok := readOnlyProgram(name); ok {
		p.readOnly = true
		return p, true
	}
	return changingProgram(name)
}

func known(r role, short, long string) (program, bool) {
	return program{syntaxOf: syntaxOf{short, long}, role: r}, true
}

// readOnlyProgram is the read-only table, less cd, find and git, which have grammars of their own.
func readOnlyProgram(name string) (program, bool) {
	switch name {
	case "echo", "true", "false", ":", "exit", "break", "continue":
		return known(takesText, "", "")
	case "printf":
		return known(formatsText, "", "")
	case "test", "[":
		return known(testsFiles, "", "")
	case "set":
		return known(setsOptions, "euxEo:", "")
	case "wait":
		return known(namesThings, "n", "")
	case "command": // with -v or -V; otherwise it is a wrapper
		return known(namesThings, "vV", "")
	case "pwd":
		return known(namesThings, "LP", "")
	case "which":
		return known(namesThings, "as", "all")
	case "sleep", "whoami", "nproc", "basename", "dirname":
		return known(namesThings, "", "")
	case "seq":
		return known(namesThings, "ws:", "")
	case "uname":
		return known(namesThings, "amnoprsv", "")
	case "id":
		return known(namesThings, "gGnru", "")
	case "type":
		return known(namesThings, "apPt", "")
	case "hostname":
		return known(takesNothing, "s", "")
	case "date":
		return known(formatsDate, "uRI?r<f<", "utc iso-8601 rfc-3339: rfc-email date: reference< file<")
	case "jq":
		return known(filtersJSON, "acCejMnrRsSf<", "from-file< indent: arg: argjson: raw-output join-output "+
			"compact-output sort-keys slurp null-input raw-input exit-status tab monochrome-output ascii-output")
	case "nl":
		return known(readsFiles, "b:i:n:s:v:w:", "")
	case "tac", "rev", "cksum", "md5sum", "sha1sum", "sha256sum", "sha512sum":
		return known(readsFiles, "", "")
	case "shasum":
		return known(readsFiles, "a:", "")
	case "readlink", "realpath":
		return known(readsFiles, "efm", "")
	case "cmp":
		return known(readsFiles, "bls", "")
	case "comm":
		return known(readsFiles, "123", "")
	case "paste":
		return known(readsFiles, "sd:", "")
	case "column":
		return known(readsFiles, "ts:", "")
	case "base64":
		return known(readsFiles, "dDw:", "decode")
	case "od":
		return known(readsFiles, "abcdoxvA:j:N:t:", "")
	case "tr":
		return known(namesThings, "cCdst", "complement delete squeeze-repeats truncate-set1")
	case "ls":
		return known(
			listsFiles,
			"aAbBcCdfFgGhHiklLmnNopqQrRsStuUvxXZ1@I:w:",
			"all almost-all color classify directory human-readable inode recursive reverse size "+
				"sort: time: time-style: full-time group-directories-first ignore: hide: format: "+
				"numeric-uid-gid si block-size: width: no-group",
		)
	case "cat":
		return known(readsFiles, "AbeEnstTuv", "show-all number number-nonblank show-ends squeeze-blank show-tabs "+
			"show-nonprinting")
	case "head":
		return known(readsFiles, "c:n:qvz"+digits, "bytes: lines: quiet silent verbose zero-terminated")
	case "tail":
		return known(readsFiles, "c:n:qvzrfF"+digits, "bytes: lines: quiet silent verbose zero-terminated follow retry")
	case "wc":
		return known(readsFiles, "cmlLw", "bytes chars lines max-line-length words total:")
	case "stat":
		return known(readsFiles, "c:Lftx", "format: printf: dereference file-system terse")
	case "du":
		return known(listsFiles, "0abchHkmPsSxd:B:t:X<", "all apparent-size bytes total human-readable summarize "+
			"max-depth: block-size: exclude: exclude-from< si one-file-system threshold: time inodes")
	case "diff":
		return known(
			readsFiles,
			"aBbcdEeiNnpqrstTuwyZC:U:I:W:x:X<"+digits,
			"brief recursive unified context side-by-side new-file color text minimal width: exclude: exclude-from< "+
				"ignore-case ignore-all-space ignore-space-change ignore-blank-lines ignore-matching-lines: "+
				"strip-trailing-cr report-identical-files suppress-common-lines label: "+
				"no-dereference from-file< to-file<",
		)
	case "sort":
		return known(readsFiles, "bcCdfghiMmnRrsuVzk:t:S:o>", "numeric-sort human-numeric-sort general-numeric-sort "+
			"version-sort month-sort random-sort reverse unique stable check merge "+
			"ignore-case ignore-leading-blanks dictionary-order key: field-separator: zero-terminated output>")
	case "uniq":
		return known(readsThenWrites, "cdDiuzf:s:w:", "count repeated all-repeated unique ignore-case skip-fields: "+
			"skip-chars: check-chars: zero-terminated")
	case "cut":
		return known(readsFiles, "nszb:c:d:f:", "bytes: characters: delimiter: fields: "+
			"complement only-delimited output-delimiter: zero-terminated")
	case "grep":
		return known(
			searchesFiles,
			"abcEFGhHiIlLnoPqrRsTUvwxzZe:f<m:A:B:C:d:"+digits,
			"regexp: file< extended-regexp fixed-strings basic-regexp perl-regexp ignore-case no-ignore-case "+
				"invert-match word-regexp line-regexp count color colour files-with-matches files-without-match "+
				"max-count: only-matching quiet silent no-messages byte-offset with-filename no-filename "+
				"line-number null null-data after-context: before-context: context: text binary-files: "+
				"recursive include: exclude: exclude-dir: exclude-from< line-buffered no-group-separator",
		)
	case "rg":
		return known(
			searchesFiles,
			"0.abcFhHiIlnNopPqsSuUvVwxe:f<g:t:T:m:A:B:C:d:j:M:r:E:",
			"regexp: file< glob: iglob: type: type-not: type-add: "+
				"type-list files files-with-matches files-without-match "+
				"count count-matches fixed-strings ignore-case smart-case case-sensitive invert-match word-regexp "+
				"line-regexp line-number no-line-number column heading no-heading with-filename no-filename "+
				"only-matching quiet hidden no-ignore no-ignore-vcs no-ignore-parent max-columns-preview ignore-file< "+
				"multiline multiline-dotall pcre2 max-count: max-depth: max-columns: max-filesize: after-context: "+
				"before-context: context: "+
				"color: sort: sortr: json vimgrep stats trim null text replace: "+
				"no-messages no-config passthru pretty unrestricted threads: encoding: version",
		)
	case "sed":
		return known(editsStream, "nErsuze:f<i?", "quiet silent regexp-extended separate null-data unbuffered posix "+
			"sandbox expression: file< in-place")
	}
	return program{}, false
}

// changingProgram lists programs that always need cover, but whose operands are known to be paths.
func changingProgram(name string) (program, bool) {
	switch name {
	case "less", "more", "bat", "file", "expand", "zcat", "bzcat", "xzcat":
		return known(readsFiles, "", "")
	case "hexdump", "strings", "base32", "fold":
		return known(readsFiles, "w:n:t:A:N:j:", "")
	case "tar", "zip", "gzip", "bzip2", "xz", "zstd", "rsync", "scp", "openssl", "yq", "vi", "vim", "nano":
		return known(mayReadFiles, "", "")
	case "tree":
		return known(listsFiles, "L:I:P:o>", "")
	case "xxd":
		return known(readsThenWrites, "c:g:l:s:", "")
	case "egrep", "fgrep", "zgrep":
		return readOnlyProgram("grep")
	case "awk", "gawk", "mawk":
		return known(runsFilter, "F:v:f<", "")
	case "source", ".":
		return known(sourcesFile, "", "")
	case "tee":
		return known(writesFiles, "", "")
	case "touch":
		return known(writesFiles, "d:t:r<", "date: reference<")
	case "mkdir", "mkfifo":
		return known(writesFiles, "m:", "mode:")
	case "truncate", "shred":
		return known(writesFiles, "s:n:r<", "size: iterations: reference<")
	case "chmod", "chown", "chgrp":
		return known(setsAttribute, "", "reference<")
	case "rm", "rmdir", "unlink":
		return known(removesFiles, "", "")
	case "cp", "ln", "install":
		return known(copiesFiles, "t>S:m:o:g:", "target-directory> suffix: mode: owner: group:")
	case "mv":
		return known(movesFiles, "t>S:", "target-directory> suffix:")
	case "dd":
		return known(convertsFiles, "", "")
	case "curl":
		return known(sendsFiles, "o>T<K<d:F:H:X:u:A:e:m:w:x:b:c>D>", "output> upload-file< config< data: "+
			"data-binary: data-urlencode: form: json: header: request:")
	case "wget":
		return known(sendsFiles, "O>o>P>i<", "output-document> directory-prefix> post-file< input-file<")
	}
	return program{}, false
}

// usesNetwork reports whether a command, without its disguises, is known to bring in outside content.
func usesNetwork(words []string) bool {
	var subcommands string
	switch words[0] {
	case "git":
		subcommands = "fetch pull push clone ls-remote submodule remote lfs"
		if len(words) > 1 && words[1] == "remote" {
			return slices.ContainsFunc(words, func(w string) bool { return listed("update show prune", w) })
		}
	case "npm", "pnpm", "yarn", "bun":
		subcommands = "install i add ci update view info search publish audit outdated dlx"
	case "pip", "pip3", "uv", "poetry", "cargo", "gem", "go", "apt", "apt-get", "brew", "docker", "podman":
		subcommands = "install add get download update upgrade search info pull push publish fetch sync"
	default:
		return listed("curl wget gh glab http https xh aria2c lynx w3m links nc ncat netcat socat telnet ssh scp "+
			"sftp ftp rsync dig nslookup host whois "+
			"npx bunx uvx aws gcloud gsutil az kubectl", words[0])
	}
	return slices.ContainsFunc(words[1:min(3, len(words))], func(w string) bool { return listed(subcommands, w) })
}
