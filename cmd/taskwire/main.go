// Command taskwire is the event backbone for Kubernetes batch and GPU clusters.
package main

import (
	"os"

	"github.com/taskwire/taskwire/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
