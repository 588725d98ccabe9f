package access

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

func TestAMistakeInTheTokensFileHasItsLineAndNoSecret(t *testing.T) {
	// oneToken is a valid file of three lines, which some cases add to.
	const oneToken = "tokens:\n- name: ops\n  secret: " + opsSecret + "\n"
	sha256OfNothing := fmt.Sprintf("%x", sha256.Sum256(nil))

	tests := []struct{ file, want string }{
		{file: "# nothing\n", want: " is empty"},
		{file: opsSecret, want: ":1: expected keys"},
		{file: "tokens:\n", want: ":1: tokens must be a list"},
		{file: "tokens:\n- " + opsSecret, want: ":2: expected keys"},
		{file: "tokens:\n- " + opsSecret + ": ops", want: ":2: there is no such key"},
		{file: "tokens:\n- {hush: a, hush: b}", want: ":2: there is no such key"},
		{file: "tokens:\n- secret: " + opsSecret, want: ":2: the token has no name"},
		{file: "tokens:\n- name: ops", want: ":2: give the token either"},
		{file: "tokens:\n- {name: a, secret: hush}", want: ":2: the secret is shorter"},
		{file: "tokens:\n- {name: a, sha256: hush}", want: ":2: sha256 must be"},
		{file: "tokens:\n- secret: *hush", want: ": this is not valid YAML"},
		{file: "tokens:\n- secret: @hush", want: ":2: this is not valid YAML"},
		{file: oneToken + "  namespace: ml", want: ":4: there is no such key"},
		{file: oneToken + "  <<: {namespaces: [ml]}", want: ":4: there is no such key"},
		{file: oneToken + "  namespaces:", want: ":4: namespaces must be a list"},
		{file: oneToken + "  namespaces: []", want: ":4: namespaces must be a list"},
		{file: oneToken + "  namespaces: ['*']", want: ":4: a namespace's name"},
		{file: oneToken + "  namespaces: ['']", want: ":4: a namespace's name"},
		{file: oneToken + "  name: team", want: ":4: name is given twice"},
		{file: oneToken + "---\n" + oneToken, want: ":5: a second document"},
		{file: oneToken + "- {name: b, secret: " + opsSecret + "}", want: ":4: the token on line 2"},
		{file: oneToken + "- {name: ops, secret: " + teamSecret + "}", want: ":4: the token on line 2"},
		{file: oneToken + "- {name: b, secret: " + flagSecret + "}", want: ":4: --api-token has the same"},
		{file: oneToken + "- {name: b, sha256: " + sha256OfNothing + "}", want: ":4: this is the sha256 of nothing"},
	}
	for _, test := range tests {
		cfg := Config{Token: flagSecret, TokensFile: newTokensFile(t, test.file)}
		wantUsageError(t, cfg, "tokens.yaml"+test.want)
	}
}
