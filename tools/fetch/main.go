// Command fetch downloads a program and checks it against the SHA-256 sum that
// is published beside it. It spares the scripts a need for curl and sha256sum.
//
//	fetch URL FILE
package main

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: fetch URL FILE")
		os.Exit(2)
	}
	if err := fetch(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "fetch:", err)
		os.Exit(1)
	}
}

// fetch writes path only once the whole download has matched its sum.
func fetch(url, path string) error {
	var sums strings.Builder
	if err := get(url+".sha256", &sums); err != nil {
		return err
	}
	want, _, _ := strings.Cut(strings.TrimSpace(sums.String()), " ")

	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".fetch-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	hash := sha256.New()
	if err := errors.Join(get(url, io.MultiWriter(draft, hash)), draft.Chmod(0o755), draft.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has checksum %s, not the published %.64q; try again, or use another mirror", url, got, want)
	}
	return os.Rename(draft.Name(), path)
}

func get(url string, to io.Writer) error {
	client := http.Client{Timeout: 15 * time.Minute}
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, resp.Status)
	}
	if _, err := io.Copy(to, resp.Body); err != nil {
		return fmt.Errorf("%s: %w", url, err)
	}
	return nil
}
