package main

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// These must agree with the Dockerfile, which a test checks.
const (
	binaryPath  = "/usr/local/bin/taskwire"
	caPath      = "/etc/ssl/certs/ca-certificates.crt"
	nonRootUser = "65532:65532"
)

// parentDirs are the directories that lead to caPath and binaryPath.
var parentDirs = []string{"etc/", "etc/ssl/", "etc/ssl/certs/", "usr/", "usr/local/", "usr/local/bin/"}

// buildImage returns the OCI image for one platform.
func buildImage(opts options, binary string, platform v1.Platform) (v1.Image, error) {
	layer, err := buildLayer(opts.caFile, binary)
	if err != nil {
		return nil, err
	}

	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{binaryPath},
			Env:        []string{"PATH=/usr/local/bin"},
			User:       nonRootUser,
			Labels: map[string]string{
				"org.opencontainers.image.title":    "Taskwire",
				"org.opencontainers.image.licenses": "Apache-2.0",
				"org.opencontainers.image.version":  opts.version,
			},
		},
	})
	if err != nil {
		return nil, err
	}

	// The library's empty image has Docker's media types.
	image = mutate.MediaType(image, types.OCIManifestSchema1)
	image = mutate.ConfigMediaType(image, types.OCIConfigJSON)
	return mutate.AppendLayers(image, layer)
}

// buildLayer returns the image's only layer, with the certificate authorities and
// the binary. Its entries have no times or owners, which keeps the image reproducible.
func buildLayer(caFile, binary string) (v1.Layer, error) {
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	for _, dir := range parentDirs {
		if err := archive.WriteHeader(&tar.Header{Name: dir, Typeflag: tar.TypeDir, Mode: 0o755}); err != nil {
			return nil, err
		}
	}
	if err := addFile(archive, caFile, caPath, 0o644); err != nil {
		return nil, err
	}
	if err := addFile(archive, binary, binaryPath, 0o755); err != nil {
		return nil, err
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}

	open := func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(content.Bytes())), nil
	}
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

// addFile copies a local file into the archive, to the given absolute path in the image.
func addFile(archive *tar.Writer, localPath, imagePath string, mode int64) error {
	content, err := os.ReadFile(localPath)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: strings.TrimPrefix(imagePath, "/"), Mode: mode, Size: int64(len(content))}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = archive.Write(content)
	return err
}
