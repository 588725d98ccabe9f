// Command taskwire is the event backbone for Kubernetes batch and GPU clusters. This one binary holds the three
// services and the commands that query them. All of them are defined in internal/cli.
package main

import (
	"os"

	"github.com/taskwire/taskwire/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
