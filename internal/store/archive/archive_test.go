package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

var helloName = fmt.Sprintf("%s%x", BlobPrefix, sha256.Sum256([]byte("hello")))

func sample(t testing.TB) []byte {
	var packed bytes.Buffer
	err := Write(&packed, func(add func(Member, io.Reader) error) error {
		for _, name := range []string{Manifest, Log, helloName} {
			if err := add(Member{name, 5}, strings.NewReader("hello")); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func names(packed []byte) (seen []string, err error) {
	err = Read(bytes.NewReader(packed), func(m Member, _ io.Reader) error {
		seen = append(seen, m.Name)
		return nil
	})
	return seen, err
}

func TestWhatIsWrittenIsReadAndNoPartOfItIs(t *testing.T) {
	packed := sample(t)
	if seen, err := names(packed); err != nil || !slices.Equal(seen, []string{Manifest, Log, helloName}) {
		t.Fatal(seen, err)
	}
	for size := range len(packed) {
		if _, err := names(packed[:size]); err == nil {
			t.Fatalf("the first %d of %d bytes passed", size, len(packed))
		}
	}
}

func TestForeignMembersAreRefused(t *testing.T) {
	for want, header := range map[string]tar.Header{
		`"../x" has no place`:       {Name: "../x"},
		`"/x" has no place`:         {Name: "/x"},
		`"blobs/../x" has no place`: {Name: "blobs/../x"},
		"is a link":                 {Name: helloName, Typeflag: tar.TypeSymlink, Linkname: "x"},
		"or a special file":         {Name: helloName, Typeflag: tar.TypeLink, Linkname: Log},
		"over its limit":            {Name: helloName, Size: MaxSize + 1},
		"does not match its hash":   {Name: helloName},
	} {
		var packed bytes.Buffer
		zipped := gzip.NewWriter(&packed)
		files := tar.NewWriter(zipped)
		for _, h := range []tar.Header{{Name: Manifest}, {Name: Log}, header} {
			if err := files.WriteHeader(&h); err != nil {
				t.Fatal(err)
			}
		}
		_ = zipped.Close()
		if _, err := names(packed.Bytes()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, packed []byte) {
		seen, _ := names(packed)
		if slices.ContainsFunc(seen, func(name string) bool { return strings.Contains(name, "..") }) {
			t.Fatal(seen)
		}
	})
}
