// Command guest does one job on its standard streams. It is built for WASI and embedded in package wasm.
package main

import (
	"bufio"
	"cmp"
	"os"

	"github.com/belay/belay/internal/wasm/job"
)

// refused is the exit status of a job that found fault with its input. A crash exits with 2.
const refused = 1

func main() {
	const buffered = 64 << 10
	out := bufio.NewWriterSize(os.Stdout, buffered)
	err := job.Do(job.Name(os.Args[0]), job.Decode(bufio.NewReaderSize(os.Stdin, buffered)), job.Encode(out))
	if err = cmp.Or(err, out.Flush()); err != nil {
		_, _ = os.Stderr.WriteString(err.Error())
		os.Exit(refused)
	}
}
