package main

import (
	"fmt"
	"go/types"
	"strings"
)

// testFile gathers the uses of one package's names.
type testFile struct {
	pkg     *types.Package
	imports map[string]bool
	// compiled holds what the compiler checks, and tested what is only known at run time.
	compiled, tested strings.Builder
}

func pinPackage(pkg *types.Package) *testFile {
	f := &testFile{pkg: pkg, imports: map[string]bool{pkg.Path(): true}}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		qualified := pkg.Name() + "." + name
		switch object := object.(type) {
		case *types.Const:
			f.pinConstant(qualified, object)
		case *types.Var:
			f.compile("var _ *%s = &%s", f.spell(object.Type()), qualified)
		case *types.Func:
			f.pinFunction(qualified, object.Signature())
		case *types.TypeName:
			f.pinType(qualified, object)
		}
	}
	if f.tested.Len() > 0 {
		f.imports["testing"] = true
	}
	return f
}

func (f *testFile) text() string {
	if f.tested.Len() == 0 {
		return f.compiled.String()
	}
	title := strings.ToUpper(f.pkg.Name()[:1]) + f.pkg.Name()[1:]
	return fmt.Sprintf("%s\nfunc Test%sKeepsItsConstantsAndTags(t *testing.T) {\n%s}\n", &f.compiled, title, &f.tested)
}

func (f *testFile) compile(layout string, args ...any) {
	fmt.Fprintf(&f.compiled, layout+"\n", args...)
}

func (f *testFile) test(layout string, args ...any) { fmt.Fprintf(&f.tested, layout+"\n", args...) }

// spell writes a type as another package would, and notes the imports that this takes.
func (f *testFile) spell(t types.Type) string {
	return types.TypeString(t, func(pkg *types.Package) string {
		f.imports[pkg.Path()] = true
		return pkg.Name()
	})
}

func (f *testFile) pinConstant(name string, constant *types.Const) {
	kind := types.Default(constant.Type())
	if kind == constant.Type() {
		f.compile("const _ %s = %s", f.spell(kind), name)
	} else {
		// Only an untyped constant fits a type that its package has never seen.
		f.compile("func _() { type other %s; const _ other = %s }", f.spell(kind), name)
	}
	f.test("hasValue(t, %q, %s, %s(%s))", name, name, f.spell(kind), constant.Val().ExactString())
}

func (f *testFile) pinFunction(name string, signature *types.Signature) {
	declared, used := f.spellTypeParameters(signature.TypeParams())
	f.compile("func _%s() { var _ %s = %s%s }", declared, f.spellFunction(signature), name, used)
}

// spellTypeParameters returns "[A any]" and "[A]", or nothing for what is not generic.
func (f *testFile) spellTypeParameters(parameters *types.TypeParamList) (declared, used string) {
	if parameters.Len() == 0 {
		return "", ""
	}
	var declarations, names []string
	for parameter := range parameters.TypeParams() {
		declarations = append(declarations, parameter.Obj().Name()+" "+f.spell(parameter.Constraint()))
		names = append(names, parameter.Obj().Name())
	}
	return "[" + strings.Join(declarations, ", ") + "]", "[" + strings.Join(names, ", ") + "]"
}

// spellFunction leaves out the receiver and the type parameters.
func (f *testFile) spellFunction(s *types.Signature) string {
	return f.spell(types.NewSignatureType(nil, nil, nil, s.Params(), s.Results(), s.Variadic()))
}

func (f *testFile) pinType(name string, object *types.TypeName) {
	t := object.Type()
	var declared, used string
	if named, ok := t.(*types.Named); ok {
		declared, used = f.spellTypeParameters(named.TypeParams())
	}
	name += used
	f.compile("\nfunc _%s() {\nvar v %s\n_ = &v", declared, name)
	if object.IsAlias() {
		f.compile("var _ *%s = &v", f.spell(types.Unalias(t)))
	}
	if types.Comparable(t) {
		f.compile("isComparable[%s]()", name)
	}
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		f.pinFields(name, underlying)
	case *types.Interface:
		f.pinImplementations(underlying)
	default:
		f.compile("_ = (*%s)(&v)", "("+f.spell(underlying)+")")
	}
	onValue := types.NewMethodSet(t)
	for method := range onValue.Methods() {
		f.pinMethod(name, method)
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if onValue.Lookup(f.pkg, method.Obj().Name()) == nil {
			f.pinMethod("*"+name, method)
		}
	}
	f.compile("}\n")
}

func (f *testFile) pinFields(name string, fields *types.Struct) {
	for i := range fields.NumFields() {
		field := fields.Field(i)
		if !field.Exported() {
			continue
		}
		f.compile("var _ *%s = &v.%s", f.spell(field.Type()), field.Name())
		f.compile("_ = %s{%s: v.%s}", name, field.Name(), field.Name()) // a promoted field cannot be a key
		if tag := fields.Tag(i); tag != "" {
			f.test("hasTag[%s](t, %q, `%s`)", name, field.Name(), tag)
		}
	}
}

// pinImplementations holds that an interface which others can implement gains no method.
func (f *testFile) pinImplementations(methods *types.Interface) {
	for method := range methods.Methods() {
		if !method.Exported() {
			return
		}
	}
	f.compile("v = (%s)(nil)", f.spell(methods))
}

func (f *testFile) pinMethod(receiver string, method *types.Selection) {
	if method.Obj().Exported() {
		signature := strings.TrimPrefix(f.spellFunction(method.Type().(*types.Signature)), "func")
		f.compile("var _ interface{ %s%s } = *new(%s)", method.Obj().Name(), signature, receiver)
	}
}
