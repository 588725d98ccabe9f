package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

// must returns value, and panics if there is an error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// writeTestImages runs the command for amd64 and arm64, and returns its output
// directory. Each input file holds its own name, so a test can tell them apart.
func writeTestImages(t *testing.T) (outDir string) {
	t.Helper()
	dir := t.TempDir()
	inputFile := func(name string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}

	opts := options{name: "taskwire:dev", caFile: inputFile("authorities"), outDir: dir}
	binaries := []string{inputFile("amd64"), inputFile("arm64")}
	if err := writeImages(opts, binaries, io.Discard); err != nil {
		t.Fatal(err)
	}
	return dir
}

// describeFiles returns "path mode content" for each regular file in the image.
func describeFiles(t *testing.T, image v1.Image) []string {
	t.Helper()
	var files []string
	archive := tar.NewReader(mutate.Extract(image))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		if err != nil {
			t.Fatal(err)
		}
		if header.Typeflag == tar.TypeReg {
			content := must(io.ReadAll(archive))
			files = append(files, fmt.Sprintf("/%s %o %s", header.Name, header.Mode, content))
		}
	}
}

func TestTheImageIsWhatTheDockerfileDescribes(t *testing.T) {
	image := must(tarball.ImageFromPath(filepath.Join(writeTestImages(t), "image-arm64.tar"), nil))

	wantFiles := []string{caPath + " 644 authorities", binaryPath + " 755 arm64"}
	if got := describeFiles(t, image); !slices.Equal(got, wantFiles) {
		t.Errorf("the files are %q, want %q", got, wantFiles)
	}

	config := must(image.ConfigFile()).Config
	wantInDockerfile := []string{
		"USER " + config.User + "\n",
		"ENV " + config.Env[0] + "\n",
		fmt.Sprintf("ENTRYPOINT %q\n", config.Entrypoint),
		caPath + "\n",
		binaryPath + "\n",
	}
	for key, value := range config.Labels {
		wantInDockerfile = append(wantInDockerfile, key+"="+value)
	}
	dockerfile := string(must(os.ReadFile("../../Dockerfile")))
	for _, want := range wantInDockerfile {
		if !strings.Contains(dockerfile, want) {
			t.Errorf("the Dockerfile lacks %q", want)
		}
	}
}

func TestOneIndexHoldsEveryPlatform(t *testing.T) {
	topIndex := must(layout.ImageIndexFromPath(filepath.Join(writeTestImages(t), "image")))
	if err := validate.Index(topIndex); err != nil {
		t.Fatal(err)
	}

	tagged := must(topIndex.IndexManifest()).Manifests[0]
	allPlatforms := must(topIndex.ImageIndex(tagged.Digest))
	var got []string
	for _, image := range must(allPlatforms.IndexManifest()).Manifests {
		got = append(got, image.Platform.String())
	}
	if want := []string{"linux/amd64", "linux/arm64"}; !slices.Equal(got, want) {
		t.Errorf("the platforms are %q, want %q", got, want)
	}
}

func TestTheOutputIsReproducible(t *testing.T) {
	// index.json holds a digest that covers everything else in the layout.
	first := must(os.ReadFile(filepath.Join(writeTestImages(t), "image", "index.json")))
	second := must(os.ReadFile(filepath.Join(writeTestImages(t), "image", "index.json")))
	if !bytes.Equal(first, second) {
		t.Error("the same input gave two digests")
	}
}
