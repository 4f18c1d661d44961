package shell

import (
	"slices"
	"strings"
)

// A sequence spells a list three ways: as written, unquoted, and with disguises off.
type sequence struct {
	spelled [3][]string // text and operators in turn
}

func (s *sequence) add(spellings ...[]string) {
	for i := range s.spelled {
		if s.spelled[i] == nil {
			s.spelled[i] = []string{""}
		}
		last := &s.spelled[i][len(s.spelled[i])-1]
		if *last != "" {
			*last += " "
		}
		*last += strings.Join(spellings[min(i, len(spellings)-1)], " ")
	}
}

func (s *sequence) operator(op string) {
	s.add(nil)
	for i := range s.spelled {
		s.spelled[i] = append(s.spelled[i], op, "")
	}
}

// separate starts a new statement, unless an operator has just done so.
func (s *sequence) separate() {
	if list := s.spelled[0]; list != nil && list[len(list)-1] != "" {
		s.operator(";")
	}
}

func (s *sequence) forms(text string) [][]string {
	forms := [][]string{{text}}
	for _, form := range s.spelled {
		if len(form) > 1 {
			forms = addForm(forms, form)
		}
	}
	return forms
}

func addForm(forms [][]string, form []string) [][]string {
	if len(form) == 0 || slices.ContainsFunc(forms, func(f []string) bool { return slices.Equal(f, form) }) {
		return forms
	}
	return append(slices.Clip(forms), form)
}
