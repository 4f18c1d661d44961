package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/restic/chunker"
)

// A chunk ends where the contents say so, so an insertion moves no other chunk's bounds.
// Reading does not depend on these; changing them only stops new chunks from matching old ones.
const (
	polynomial   = chunker.Pol(0x3DA3358B4DC173)
	smallestCut  = 64 << 10
	largestChunk = 512 << 10
	// averageBits puts a cut, on average, 32 KiB after the smallest. Only that part of a chunk is fingerprinted.
	averageBits = 15
)

// listEnd is the last line of a chunk list.
const listEnd = "end\n"

type chunk struct {
	id   string
	size int64
}

func (s *Store) chunkPath(id string) string {
	return filepath.Join(s.dir, chunksDir, id[:2], id[2:]+string(compressedForm))
}

const chunksDir = "chunks"

// putChunked stores the chunks that are new, and then their list.
func (s *Store) putChunked(r io.Reader) (string, error) {
	cutter := chunker.NewWithBoundaries(r, polynomial, smallestCut, largestChunk)
	cutter.SetAverageBits(averageBits)
	whole := sha256.New()
	var list []byte
	buffer := make([]byte, largestChunk)
	for {
		next, err := cutter.Next(buffer)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return "", err
		}
		whole.Write(next.Data)
		id, err := s.putChunk(next.Data)
		if err != nil {
			return "", err
		}
		list = fmt.Appendf(list, "%s %d\n", id, len(next.Data))
	}
	id := hex.EncodeToString(whole.Sum(nil))
	if err := s.lease.add(id); err != nil {
		return "", err
	}
	if endsWith(s.path(id, chunkedForm), listEnd) {
		return id, nil
	}
	return id, s.write(s.path(id, chunkedForm), append(list, listEnd...))
}

func (s *Store) putChunk(data []byte) (string, error) {
	id := Sum(data)
	if err := s.lease.add(id); err != nil {
		return "", err
	}
	if endsWith(s.chunkPath(id), frameEnd) {
		return id, nil
	}
	return id, s.write(s.chunkPath(id), compress(data))
}

func (s *Store) readChunk(id string) ([]byte, error) { return readCompressed(s.chunkPath(id), id) }

// readChunkList returns a chunked blob's chunks, in order.
func (s *Store) readChunkList(id string) ([]chunk, error) {
	data, err := os.ReadFile(s.path(id, chunkedForm))
	if err != nil {
		return nil, err
	}
	lines, whole := strings.CutSuffix(string(data), listEnd)
	if !whole {
		return nil, corrupt(id)
	}
	var chunks []chunk
	for line := range strings.Lines(lines) {
		chunkID, sizeText, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		size, err := strconv.ParseUint(sizeText, 10, 31)
		if err != nil || !Valid(chunkID) {
			return nil, corrupt(id)
		}
		chunks = append(chunks, chunk{id: chunkID, size: int64(size)})
	}
	return chunks, nil
}

func totalSize(chunks []chunk) (total int64) {
	for _, c := range chunks {
		total += c.size
	}
	return total
}

// chunkReader reads a chunked blob, with one chunk in memory at a time.
type chunkReader struct {
	store  *Store
	blob   string
	chunks []chunk // those yet to be loaded
	unread []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if len(r.chunks) == 0 {
			return 0, io.EOF
		}
		if err := r.loadNext(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *chunkReader) loadNext() error {
	next := r.chunks[0]
	data, err := r.store.readChunk(next.id)
	// A missing chunk is damage. It must not pass for a blob that was left out on purpose.
	damaged := errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrCorrupt)
	if damaged || (err == nil && int64(len(data)) != next.size) {
		return corrupt(r.blob)
	}
	if err != nil {
		return err
	}
	r.chunks = r.chunks[1:]
	r.unread = data
	return nil
}
