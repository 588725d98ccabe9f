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

func TestAnEmailSinkCanChooseHowItLogsIn(t *testing.T) {
	const sink = "sinks: [{name: a, type: email, server: 's:25', from: a@b, to: c@d, "
	set, err := Parse("r.yaml", []byte(sink+"username: u, auth: LOGIN}]"))
	if err != nil || set.Sinks[0].Auth != "login" {
		t.Errorf("got %+v, %v", set, err)
	}
	for keys, want := range map[string]string{
		"username: u, auth: plane": `did you mean "plain"?`,
		"auth: plain":              "has auth, and so needs a username",
	} {
		if _, err := Parse("r.yaml", []byte(sink+keys+"}]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}
