// Command image builds the container image that the Dockerfile describes, without
// Docker or any other container engine.
//
//	image -name NAME -ca FILE -out DIR BINARY...
//
// Each BINARY is a Linux build of taskwire whose file name is its architecture,
// such as amd64. For each, DIR gets image-ARCH.tar in the format of "docker save".
// DIR also gets image/, an OCI layout with one index of all the architectures.
// The same input always gives the same bytes.
//
// This file writes the output; image.go says what is in the image.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// options holds the command's flags.
type options struct {
	name    string
	version string
	caFile  string
	outDir  string
}

func main() {
	var opts options
	flag.StringVar(&opts.name, "name", "taskwire:dev", "the image's name and tag")
	flag.StringVar(&opts.version, "version", "", "the version in its label")
	flag.StringVar(&opts.caFile, "ca", "", "PEM `file` of certificate authorities")
	flag.StringVar(&opts.outDir, "out", "dist", "`directory` to write to")
	flag.Parse()

	if err := writeImages(opts, flag.Args(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

// writeImages writes a tar archive for each binary, and then the OCI layout. It
// prints each path that it has written to stdout.
func writeImages(opts options, binaries []string, stdout io.Writer) error {
	tag, err := name.NewTag(opts.name)
	if err != nil {
		return fmt.Errorf("%w: write the name like taskwire:dev", err)
	}
	if err := os.MkdirAll(opts.outDir, 0o755); err != nil {
		return err
	}

	var allPlatforms v1.ImageIndex = empty.Index
	for _, binary := range binaries {
		platform := v1.Platform{OS: "linux", Architecture: filepath.Base(binary)}
		image, err := buildImage(opts, binary, platform)
		if err != nil {
			return err
		}

		archivePath := filepath.Join(opts.outDir, "image-"+platform.Architecture+".tar")
		if err := tarball.WriteToFile(archivePath, tag, image); err != nil {
			return err
		}
		fmt.Fprintln(stdout, archivePath)

		allPlatforms = mutate.AppendManifests(allPlatforms, mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: &platform},
		})
	}

	layoutDir := filepath.Join(opts.outDir, "image")
	if err := writeLayout(layoutDir, tag, allPlatforms); err != nil {
		return err
	}
	fmt.Fprintln(stdout, layoutDir)
	return nil
}

// writeLayout replaces dir with an OCI layout. Its top-level index has one entry,
// which gives the tag to the index of all platforms.
func writeLayout(dir string, tag name.Tag, allPlatforms v1.ImageIndex) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	topIndex := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add: allPlatforms,
		Descriptor: v1.Descriptor{
			Annotations: map[string]string{"org.opencontainers.image.ref.name": tag.TagStr()},
		},
	})
	_, err := layout.Write(dir, topIndex)
	return err
}
