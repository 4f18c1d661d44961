// Package archive reads and writes a portable session: a gzipped tar of a
// manifest, the log, and blobs named by their hash. It works on streams alone,
// and never makes a path from what an archive says.
package archive

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
)

// The members of an archive. Manifest and Log come first, in that order.
const (
	Manifest   = "manifest.json"
	Log        = "session.jsonl"
	BlobPrefix = "blobs/"
)

// The limits of an archive.
const (
	MaxSize     = 4 << 30 // of all members, unpacked
	MaxManifest = 64 << 20
	MaxMembers  = 1 << 20
)

// Member is a file in an archive.
type Member struct {
	Name string
	Size int64
}

// BlobID returns the id of a member that is a blob, else "".
func (m Member) BlobID() string {
	id, ok := strings.CutPrefix(m.Name, BlobPrefix)
	if !ok || len(id) != 2*sha256.Size || strings.Trim(id, "0123456789abcdef") != "" {
		return ""
	}
	return id
}

// budget holds members to the format's order and limits.
type budget struct {
	members int
	size    int64
}

func (b *budget) admit(m Member) error {
	b.members++
	switch {
	case b.members == 1 && m.Name != Manifest, b.members == 2 && m.Name != Log, b.members > 2 && m.BlobID() == "":
		return fmt.Errorf("%.100q has no place in a session's archive", m.Name)
	case m.Size < 0 || m.Size > MaxSize-b.size || b.members > MaxMembers:
		return fmt.Errorf("the archive is over its limit of %d GiB or %d files", MaxSize>>30, MaxMembers)
	case m.Name == Manifest && m.Size > MaxManifest:
		return fmt.Errorf("the archive's manifest is over its limit of %d MiB", MaxManifest>>20)
	}
	b.size += m.Size
	return nil
}

// Write writes an archive of the members that fill adds.
func Write(w io.Writer, fill func(add func(Member, io.Reader) error) error) error {
	zipped := gzip.NewWriter(w)
	files := tar.NewWriter(zipped)
	var used budget
	err := fill(func(m Member, contents io.Reader) error {
		if err := used.admit(m); err != nil {
			return err
		}
		header := &tar.Header{Typeflag: tar.TypeReg, Name: m.Name, Size: m.Size, Mode: 0o600}
		if err := files.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.CopyN(files, contents, m.Size)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(files.Close(), zipped.Close())
}

// Read passes each member to visit. It refuses a link, a name or a size outside
// the format before reading its contents, and a blob that does not match its
// name afterwards, so keep nothing for good until Read has returned nil.
func Read(r io.Reader, visit func(Member, io.Reader) error) error {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return fmt.Errorf("this is not an archive that `belay export --archive` wrote: %w", err)
	}
	// Extended headers are read unseen, so the bytes between members have a limit too.
	const overhead = 8 << 10
	stream := &io.LimitedReader{R: zipped}
	files := tar.NewReader(stream)
	for used := (budget{}); ; {
		stream.N = overhead
		header, err := files.Next()
		if errors.Is(err, io.EOF) && used.members >= 2 {
			stream.N = 8 * overhead
			_, err = io.Copy(io.Discard, stream) // reaches gzip's checksum
			return err
		} else if err != nil {
			return fmt.Errorf("the archive is damaged or cut short: %w", err)
		}
		member := Member{header.Name, header.Size}
		if header.Typeflag != tar.TypeReg {
			return fmt.Errorf("%.100q is a link or a special file, which a session's archive never holds", header.Name)
		}
		if err := used.admit(member); err != nil {
			return err
		}
		stream.N = member.Size
		hash := sha256.New()
		contents := io.TeeReader(files, hash)
		if err := visit(member, contents); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, contents); err != nil {
			return fmt.Errorf("the archive is damaged or cut short: %w", err)
		}
		if id := member.BlobID(); id != "" && id != hex.EncodeToString(hash.Sum(nil)) {
			return fmt.Errorf("blob %s in the archive does not match its hash", id)
		}
	}
}
