package rules

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASecretsFileIsLimited(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(path, make([]byte, 2<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Secret{File: path}.Read()
	if err == nil || !strings.Contains(err.Error(), path+": the file is larger than 1 MiB") {
		t.Errorf("got %v", err)
	}
}
