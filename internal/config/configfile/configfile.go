// Package configfile reads the files that configure Taskwire, such as the rules or a secret, up to a limit on their
// size. So a path that names a log or a device by mistake is refused, and does not use up the memory.
package configfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// maxBytes is the most that a ConfigMap or a Secret can hold.
const maxBytes = 1 << 20

var errTooLarge = errors.New("the file is larger than 1 MiB")

// Read is [os.ReadFile] with the limit. Its errors are of type [*fs.PathError].
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxBytes {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errTooLarge}
	}
	return content, nil
}
