package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

const program = "the program"

// startServer serves a good download, a corrupt one, and one that has no checksum.
func startServer(t *testing.T) (url string) {
	checksum := fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte(program)))
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"good":           {Data: []byte(program)},
		"good.sha256":    {Data: checksum},
		"corrupt":        {Data: []byte(program[1:])},
		"corrupt.sha256": {Data: checksum},
		"no-checksum":    {Data: []byte(program)},
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestFetchSavesAnExecutable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bin", "program")
	if err := fetch(startServer(t)+"/good", path); err != nil {
		t.Fatal(err)
	}

	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != program {
		t.Errorf("the file holds %q, want %q", got, program)
	}

	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	const ownerMayExecute = 0o100
	if info.Mode()&ownerMayExecute == 0 {
		t.Errorf("the file is not executable: its mode is %s", info.Mode())
	}
}

func TestAFailedFetchLeavesNoFile(t *testing.T) {
	tests := []struct{ file, wantErr string }{
		{file: "corrupt", wantErr: "has checksum"},
		{file: "no-checksum", wantErr: "404"},
	}
	for _, test := range tests {
		t.Run(test.file, func(t *testing.T) {
			dir := t.TempDir()
			err := fetch(startServer(t)+"/"+test.file, filepath.Join(dir, "program"))
			if err == nil || !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("got %v, want an error with %q", err, test.wantErr)
			}
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("left behind %v", left)
			}
		})
	}
}
