package logscan

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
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

func TestRecognize(t *testing.T) {
	table := Table(yamlfile.Must[Pattern](
		`[{name: bad_shard, match: 'corrupt shard (\d+)', summary: shard $1 is corrupt, fault: user}]`))

	tests := []struct {
		name  string
		lines []string
		want  string // "name fault: summary", or empty for no signature
	}{
		{
			name:  "CUDA out of memory",
			lines: []string{"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"},
			want:  "cuda_oom user: CUDA ran out of memory",
		},
		{
			name:  "an NCCL timeout",
			lines: []string{"[Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)"},
			want:  "nccl_timeout unknown: an NCCL operation timed out",
		},
		{
			name:  "hardware wins over the NCCL error that follows",
			lines: []string{"NVRM: Xid (PCI:0000:3b:00): 79, pid=1", "NCCL error in: ProcessGroupNCCL.cpp"},
			want:  "gpu_xid infrastructure: the GPU driver reported Xid 79",
		},
		{
			name:  "an Xid that programs cause",
			lines: []string{"NVRM: Xid (PCI:0000:3b:00): 31, MMU fault"},
			want: "gpu_xid_application unknown: " +
				"the GPU driver reported Xid 31, which is usually a fault in the program",
		},
		{
			name:  "an ECC error",
			lines: []string{"RuntimeError: CUDA error: uncorrectable ECC error encountered"},
			want:  "gpu_ecc infrastructure: a GPU reported an uncorrectable error",
		},
		{
			name:  "a full disk",
			lines: []string{"OSError: [Errno 28] No space left on device"},
			want:  "no_space unknown: no space was left on a disk",
		},
		{
			name: "the last exception that is not torchrun's own",
			lines: []string{
				"KeyError: 'a'",
				"Traceback (most recent call last):",
				`  File "t.py"`,
				"[rank0]: ValueError: x",
				"torch.errors.ChildFailedError: ",
			},
			want: "python_exception user: Python raised ValueError",
		},
		{
			name:  "the user's pattern wins over a built-in one",
			lines: []string{"ValueError: corrupt shard 12"},
			want:  "bad_shard user: shard 12 is corrupt",
		},
		{
			name:  "ordinary output",
			lines: []string{"epoch 3: error rate 0.2"},
		},
	}
	for _, test := range tests {
		got := ""
		if signature := table.Recognize(test.lines); signature != nil {
			got = fmt.Sprintf("%s %s: %s", signature.Name, signature.Fault, signature.Summary)
		}
		if got != test.want {
			t.Errorf("%s\n got %s\nwant %s", test.name, got, test.want)
		}
	}
}

func TestCleanLinesKeepsTheEndOfALongLog(t *testing.T) {
	var raw []string
	for range 40 {
		raw = append(raw, strings.Repeat("x", 5000))
	}
	raw = append(raw, "10%\r50%\r99%\r", "  \x1b[31mindented\x1b[0m")

	lines, truncated := CleanLines(raw)

	got := strings.Join(lines, "\n")
	if !truncated {
		t.Error("the lines are not marked as truncated")
	}
	if len(got) > maxTotalBytes {
		t.Errorf("got %d bytes, want at most %d", len(got), maxTotalBytes)
	}
	if want := "x…\n99%\n  indented"; !strings.HasSuffix(got, want) {
		t.Errorf("the lines end in %q, want %q", got[len(got)-30:], want)
	}
}

func FuzzCleanLines(f *testing.F) {
	f.Add("password=a\n\x00\xff\x1b[1m\r")
	f.Fuzz(func(t *testing.T, log string) {
		lines, _ := CleanLines(strings.Split(log, "\n"))

		got := strings.Join(lines, "\n")
		if len(got) > maxTotalBytes {
			t.Errorf("got %d bytes, want at most %d", len(got), maxTotalBytes)
		}
		if !utf8.ValidString(got) || strings.ContainsAny(got, "\x00\x1b\r") {
			t.Errorf("unsafe characters are left in %q", got)
		}
		Table{}.Recognize(lines) // It must not panic.
	})
}
