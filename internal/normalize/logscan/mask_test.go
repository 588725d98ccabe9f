package logscan

import (
	"strings"
	"testing"
)

func TestMask(t *testing.T) {
	token := strings.Repeat("x7", 16)

	tests := []struct {
		name string
		text string
		want string
	}{
		{
			name: "an environment variable",
			text: "DB_PASSWORD=hunter2 next",
			want: "DB_PASSWORD=[masked] next",
		},
		{
			name: "a quoted value in JSON",
			text: `{"api_key": "two words", "lr": 0.1}`,
			want: `{"api_key": [masked], "lr": 0.1}`,
		},
		{
			name: "a URL's password that has an at sign",
			text: "postgres://app:p@ss@db/x",
			want: "postgres://app:[masked]@db/x",
		},
		{
			name: "an Authorization header",
			text: "Authorization: Bearer abc",
			want: "Authorization: Bearer [masked]",
		},
		{
			name: "a flag",
			text: "train.py --hf-token abc --epochs 3",
			want: "train.py --hf-token [masked] --epochs 3",
		},
		{
			name: "a presigned URL",
			text: "https://s3/x?X-Amz-Signature=abc&b=1",
			want: "https://s3/x?X-Amz-Signature=[masked]&b=1",
		},
		{
			name: "tokens with known prefixes",
			text: "using hf_" + token + " and ghp_" + token,
			want: "using [masked] and [masked]",
		},
		{
			name: "an AWS key id",
			text: "id AKIA" + strings.Repeat("A", 16),
			want: "id [masked]",
		},
		{
			name: "a JSON Web Token",
			text: "eyJ" + token + "." + token + "." + token,
			want: "[masked]",
		},
		{
			name: "a private key with no end",
			text: "-----BEGIN RSA PRIVATE KEY-----\nabc\ndef",
			want: "[masked]",
		},
		{
			name: "a private key with no start",
			text: "abc\ndef\n-----END RSA PRIVATE KEY-----\nmore",
			want: "[masked]\nmore",
		},
		{
			name: "words that only look like secrets",
			text: `secret "db" not found; tokens: 4096, max_tokens=512`,
			want: `secret "db" not found; tokens: 4096, max_tokens=512`,
		},
	}
	for _, test := range tests {
		if got := Mask(test.text); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
