package shell

import (
	"slices"
	"strings"
)

// A syntaxOf describes a program's options, in the manner of getopt: after a
// letter or a name, ":" takes a value, "<" a file that is read, ">" a file that
// is written, and "?" the rest of the word, if any. Long names are separated by blanks.
type syntaxOf struct{ short, long string }

// parsed is a command's words, sorted into options and operands.
type parsed struct {
	options       []option
	operands      []value
	reads, writes []value
	unknown       bool // an option is not in the table
}

type option struct{ name, value string }

func (p parsed) has(names string) bool {
	return slices.ContainsFunc(p.options, func(o option) bool { return listed(names, o.name) })
}

// valuesOf returns the values that the options with these names were given.
func (p parsed) valuesOf(names string) (values []string) {
	for _, o := range p.options {
		if listed(names, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

func (s syntaxOf) parse(values []value) parsed {
	var p parsed
	for i := 0; i < len(values); i++ {
		v := values[i]
		record := func(name string, mark byte, attached string, isAttached bool) {
			given := value{attached, v.guess}
			if !isAttached && strings.IndexByte(":<>", mark) >= 0 && i+1 < len(values) {
				i++
				given = values[i]
			}
			p.options = append(p.options, option{name, given.text})
			switch mark {
			case '<':
				p.reads = append(p.reads, given)
			case '>':
				p.writes = append(p.writes, given)
			case 0:
				p.unknown = true
			}
		}
		switch {
		case v.text == "--":
			p.operands = append(p.operands, values[i+1:]...)
			return p
		case strings.HasPrefix(v.text, "--"):
			name, attached, isAttached := strings.Cut(v.text, "=")
			record(name, s.longMark(name[2:]), attached, isAttached)
		case len(v.text) > 1 && v.text[0] == '-':
			for j := 1; j < len(v.text); j++ {
				mark := s.shortMark(v.text[j])
				if mark != ' ' && mark != 0 {
					record("-"+v.text[j:j+1], mark, v.text[j+1:], j+1 < len(v.text))
					break
				}
				record("-"+v.text[j:j+1], mark, "", false)
			}
		default:
			p.operands = append(p.operands, v)
		}
	}
	return p
}

const marks = ":<>?"

// shortMark returns an option's mark, a blank for a plain flag, or 0 if it is unknown.
func (s syntaxOf) shortMark(letter byte) byte {
	switch i := strings.IndexByte(s.short, letter); {
	case i < 0 || strings.IndexByte(marks, letter) >= 0:
		return 0
	case i+1 < len(s.short) && strings.IndexByte(marks, s.short[i+1]) >= 0:
		return s.short[i+1]
	}
	return ' '
}

func (s syntaxOf) longMark(name string) byte {
	if strings.ContainsAny(name, marks) {
		return 0
	}
	if listed(s.long, name) {
		return ' '
	}
	for i := range len(marks) {
		if listed(s.long, name+marks[i:i+1]) {
			return marks[i]
		}
	}
	return 0
}
