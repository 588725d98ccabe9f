//go:build bench

// Command profiled is taskwire with a profiler. It writes COMMAND-PID.cpu and
// COMMAND-PID.heap into the directory that PROFILES names.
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
	create := func(kind string) *os.File {
		file, err := os.Create(filepath.Join(os.Getenv("PROFILES"), fmt.Sprintf("%s-%d.%s", os.Args[1], os.Getpid(), kind)))
		if err != nil {
			log.Fatal(err)
		}
		return file
	}
	if err := pprof.StartCPUProfile(create("cpu")); err != nil {
		log.Fatal(err)
	}
	code := cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	pprof.StopCPUProfile()
	if err := pprof.WriteHeapProfile(create("heap")); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}
