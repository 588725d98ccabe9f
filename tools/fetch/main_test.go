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

func TestFetch(t *testing.T) {
	program := []byte("the program")
	sum := fmt.Appendf(nil, "%x\n", sha256.Sum256(program))
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"good":           {Data: program},
		"good.sha256":    {Data: sum},
		"corrupt":        {Data: program[1:]},
		"corrupt.sha256": {Data: sum},
		"unsummed":       {Data: program},
	}))
	defer server.Close()

	t.Run("good", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "bin", "program")
		if err := fetch(server.URL+"/good", path); err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != string(program) {
			t.Errorf("the file holds %q (%v)", got, err)
		}
		if info, err := os.Stat(path); err != nil || info.Mode()&0o100 == 0 {
			t.Errorf("the file is not executable (%v)", err)
		}
	})
	for name, want := range map[string]string{"corrupt": "has checksum", "unsummed": "404"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			err := fetch(server.URL+"/"+name, filepath.Join(dir, "program"))
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("left behind %v", left)
			}
		})
	}
}
