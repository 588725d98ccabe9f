package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pack writes an image of files that hold their own names, and returns its directory.
func pack(t *testing.T) string {
	dir := t.TempDir()
	in := func(name string) string {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
		return filepath.Join(dir, name)
	}
	must(0, options{name: "taskwire:dev", ca: in("authorities"), out: dir}.write([]string{in("amd64"), in("arm64")}, io.Discard))
	return dir
}

func TestTheImageIsWhatTheDockerfileDescribes(t *testing.T) {
	image := must(tarball.ImageFromPath(filepath.Join(pack(t), "image-arm64.tar"), nil))
	var files []string
	for archive := tar.NewReader(mutate.Extract(image)); ; {
		header, err := archive.Next()
		if err == io.EOF {
			break
		}
		if must(header, err).Typeflag == tar.TypeReg {
			files = append(files, fmt.Sprintf("/%s %o %s", header.Name, header.Mode, must(io.ReadAll(archive))))
		}
	}
	if got, want := strings.Join(files, ", "), caPath+" 644 authorities, "+binaryPath+" 755 arm64"; got != want {
		t.Errorf("the files are %s, want %s", got, want)
	}

	config, dockerfile := must(image.ConfigFile()).Config, string(must(os.ReadFile("../../Dockerfile")))
	wanted := []string{"USER " + config.User + "\n", "ENV " + config.Env[0] + "\n", fmt.Sprintf("ENTRYPOINT %q\n", config.Entrypoint), caPath + "\n", binaryPath + "\n"}
	for key, value := range config.Labels {
		wanted = append(wanted, key+"="+value)
	}
	for _, want := range wanted {
		if !strings.Contains(dockerfile, want) {
			t.Errorf("the Dockerfile lacks %q", want)
		}
	}
}

func TestOneIndexHoldsEveryPlatformAndIsReproducible(t *testing.T) {
	first, second := filepath.Join(pack(t), "image"), filepath.Join(pack(t), "image")
	top := must(layout.ImageIndexFromPath(first))
	if err := validate.Index(top); err != nil {
		t.Fatal(err)
	}
	var platforms []string
	for _, image := range must(must(top.ImageIndex(must(top.IndexManifest()).Manifests[0].Digest)).IndexManifest()).Manifests {
		platforms = append(platforms, image.Platform.String())
	}
	if got := strings.Join(platforms, " "); got != "linux/amd64 linux/arm64" {
		t.Errorf("the platforms are %s", got)
	}
	if !bytes.Equal(must(os.ReadFile(first+"/index.json")), must(os.ReadFile(second+"/index.json"))) {
		t.Error("the same input gave two digests")
	}
}
