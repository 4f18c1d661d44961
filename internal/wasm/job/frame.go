package job

import (
	"encoding/binary"
	"errors"
	"io"
)

// Send passes on size bytes under a name.
type Send func(name string, size int64, contents io.Reader) error

// Frames produces named byte strings, in order.
type Frames func(Send) error

type frameHeader struct {
	Name uint16
	Size int64
}

// Encode returns a Send that writes frames to a stream.
func Encode(w io.Writer) Send {
	return func(name string, size int64, contents io.Reader) error {
		header, err := binary.Append(nil, binary.LittleEndian, frameHeader{uint16(len(name)), size})
		if err == nil {
			_, err = w.Write(append(header, name...))
		}
		if err == nil {
			_, err = io.CopyN(w, contents, size)
		}
		return err
	}
}

// Decode returns the frames that Encode wrote to a stream.
func Decode(r io.Reader) Frames {
	return func(send Send) error {
		for {
			var header frameHeader
			if err := binary.Read(r, binary.LittleEndian, &header); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			name := make([]byte, header.Name)
			if _, err := io.ReadFull(r, name); err != nil {
				return err
			}
			contents := &io.LimitedReader{R: r, N: header.Size}
			if err := send(string(name), header.Size, contents); err != nil {
				return err
			}
			if _, err := io.CopyN(io.Discard, contents, contents.N); err != nil {
				return err
			}
		}
	}
}
