// Package disk says whether a directory has room for the servers that `taskwire up` keeps there.
package disk

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// minFreeBytes is room for a segment of Postgres's write-ahead log, which is 16 MiB, and for as much again.
const minFreeBytes = 32 << 20

// CheckRoom returns an error if dir's disk is nearly full, or takes no writes.
func CheckRoom(dir string) error {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return fmt.Errorf("look at %s: %w", dir, err)
	}
	freeBytes := stat.Bavail * uint64(stat.Bsize)
	reportsItsSize := stat.Blocks > 0 // Some network file systems do not.
	if reportsItsSize && freeBytes < minFreeBytes {
		return fmt.Errorf("the disk of %s is full: %d MiB are free, and %d MiB are needed",
			dir, freeBytes>>20, minFreeBytes>>20)
	}

	// The free space shows neither a quota nor a disk that has become read-only.
	return tryWrite(dir)
}

func tryWrite(dir string) error {
	file, err := os.CreateTemp(dir, "write-test-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())

	const blockBytes = 4096
	_, err = file.Write(make([]byte, blockBytes))
	return errors.Join(err, file.Sync(), file.Close())
}
