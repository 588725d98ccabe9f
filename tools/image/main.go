// Command image packs Linux binaries, each named after its architecture, into
// the container image that the Dockerfile describes. It needs no engine.
//
//	image -name NAME -ca FILE -out DIR BINARY...
//
// DIR gets image-ARCH.tar for each, in the form of `docker save`, and image/, an
// OCI layout with one index over them all. The same input gives the same bytes.
package main

import (
	"archive/tar"
	"bytes"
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
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	binaryPath = "/usr/local/bin/taskwire"
	caPath     = "/etc/ssl/certs/ca-certificates.crt"
)

type options struct{ name, version, ca, out string }

func main() {
	var o options
	flag.StringVar(&o.name, "name", "taskwire:dev", "the image's name and tag")
	flag.StringVar(&o.version, "version", "", "the version in its label")
	flag.StringVar(&o.ca, "ca", "", "PEM `file` of certificate authorities")
	flag.StringVar(&o.out, "out", "dist", "`directory` to write to")
	flag.Parse()
	if err := o.write(flag.Args(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func (o options) write(binaries []string, written io.Writer) error {
	tag, err := name.NewTag(o.name)
	if err != nil {
		return fmt.Errorf("%w: write the name like taskwire:dev", err)
	}
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	var platforms v1.ImageIndex = empty.Index
	for _, binary := range binaries {
		platform := v1.Platform{OS: "linux", Architecture: filepath.Base(binary)}
		archive := filepath.Join(o.out, "image-"+platform.Architecture+".tar")
		image, err := o.image(binary, platform)
		if err == nil {
			err = tarball.WriteToFile(archive, tag, image)
		}
		if err != nil {
			return err
		}
		fmt.Fprintln(written, archive)
		platforms = mutate.AppendManifests(platforms, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}

	dir := filepath.Join(o.out, "image")
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	named := v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": tag.TagStr()}}
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: platforms, Descriptor: named})); err != nil {
		return err
	}
	fmt.Fprintln(written, dir)
	return nil
}

func (o options) image(binary string, platform v1.Platform) (v1.Image, error) {
	files, err := o.files(binary)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{binaryPath}, Env: []string{"PATH=/usr/local/bin"}, User: "65532:65532",
			Labels: map[string]string{
				"org.opencontainers.image.title":    "Taskwire",
				"org.opencontainers.image.licenses": "Apache-2.0",
				"org.opencontainers.image.version":  o.version,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(base, types.OCIManifestSchema1), types.OCIConfigJSON), layer)
}

// files is the image's one layer, as a tar archive.
func (o options) files(binary string) ([]byte, error) {
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, dir := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/", "usr/", "usr/local/", "usr/local/bin/"} {
		if err := archive.WriteHeader(&tar.Header{Name: dir, Typeflag: tar.TypeDir, Mode: 0o755}); err != nil {
			return nil, err
		}
	}
	for _, file := range []struct {
		from, to string
		mode     int64
	}{{o.ca, caPath, 0o644}, {binary, binaryPath, 0o755}} {
		content, err := os.ReadFile(file.from)
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: file.to[1:], Mode: file.mode, Size: int64(len(content))})
		}
		if err == nil {
			_, err = archive.Write(content)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return layer.Bytes(), err
}
