package blob

import (
	"bytes"
	"os"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// compressedFrom is the size from which compressing is tried. A smaller file takes one disk block either way.
const compressedFrom = 4 << 10

// frameEnd closes every compressed file. It is an empty skippable frame, which any zstd reader passes over.
const frameEnd = "\x50\x2a\x4d\x18\x00\x00\x00\x00"

// The coders are made on first use, since most runs need neither. Their options are constant and valid.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		made, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(chunkedFrom), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		return made
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		made, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*chunkedFrom))
		return made
	})
)

func compress(data []byte) []byte {
	return append(encoder().EncodeAll(data, make([]byte, 0, len(data)/2)), frameEnd...)
}

// readCompressed returns the contents of a compressed file, which belongs to the blob with this id.
func readCompressed(path, id string) ([]byte, error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	frame, whole := bytes.CutSuffix(packed, []byte(frameEnd))
	data, err := decoder().DecodeAll(frame, nil)
	if err != nil || !whole {
		return nil, corrupt(id)
	}
	return data, nil
}
