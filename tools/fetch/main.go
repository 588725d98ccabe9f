// Command fetch downloads a program, checks it against the SHA-256 sum that is
// published at URL.sha256, and saves it as an executable file. The scripts use
// it so that they need neither curl nor sha256sum.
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

const downloadTimeout = 15 * time.Minute

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: fetch URL FILE")
		os.Exit(2)
	}
	url, path := os.Args[1], os.Args[2]
	if err := fetch(url, path); err != nil {
		fmt.Fprintln(os.Stderr, "fetch:", err)
		os.Exit(1)
	}
}

// fetch downloads to a temporary file, and renames that to path only if its
// checksum matches. So path never holds a partial or corrupt program.
func fetch(url, path string) error {
	wantSum, err := publishedChecksum(url)
	if err != nil {
		return err
	}

	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, ".fetch-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())

	hash := sha256.New()
	downloadErr := download(url, io.MultiWriter(temp, hash))
	chmodErr := temp.Chmod(0o755)
	closeErr := temp.Close()
	if err := errors.Join(downloadErr, chmodErr, closeErr); err != nil {
		return err
	}

	gotSum := hex.EncodeToString(hash.Sum(nil))
	if gotSum != wantSum {
		// Quote no more than a sum's length, in case the server sent a web page instead.
		return fmt.Errorf("%s has checksum %s, not the published %.64q; try again, or use another mirror",
			url, gotSum, wantSum)
	}
	return os.Rename(temp.Name(), path)
}

// publishedChecksum returns the sum in url.sha256. That file may have a file name
// after the sum, as sha256sum prints it.
func publishedChecksum(url string) (string, error) {
	var text strings.Builder
	if err := download(url+".sha256", &text); err != nil {
		return "", err
	}
	sum, _, _ := strings.Cut(strings.TrimSpace(text.String()), " ")
	return sum, nil
}

func download(url string, to io.Writer) error {
	client := http.Client{Timeout: downloadTimeout}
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
