//go:build bench

// Command profiled is taskwire with a profiler. It writes COMMAND-PID.cpu and
// COMMAND-PID.heap into the directory that the environment variable PROFILES names.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"

	"github.com/taskwire/taskwire/internal/cli"
)

func main() {
	if err := pprof.StartCPUProfile(createProfile("cpu")); err != nil {
		log.Fatal(err)
	}
	exitCode := cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	pprof.StopCPUProfile()

	if err := pprof.WriteHeapProfile(createProfile("heap")); err != nil {
		log.Fatal(err)
	}
	os.Exit(exitCode)
}

func createProfile(extension string) *os.File {
	command := os.Args[1]
	name := fmt.Sprintf("%s-%d.%s", command, os.Getpid(), extension)
	file, err := os.Create(filepath.Join(os.Getenv("PROFILES"), name))
	if err != nil {
		log.Fatal(err)
	}
	return file
}
