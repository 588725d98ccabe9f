package logscan

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

func TestMask(t *testing.T) {
	long := strings.Repeat("x7", 16)
	for in, want := range map[string]string{
		"DB_PASSWORD=hunter2 next":                            "DB_PASSWORD=[masked] next",
		`{"api_key": "two words", "lr": 0.1}`:                 `{"api_key": [masked], "lr": 0.1}`,
		"postgres://app:p@ss@db/x":                            "postgres://app:[masked]@db/x",
		"Authorization: Bearer abc":                           "Authorization: Bearer [masked]",
		"train.py --hf-token abc --epochs 3":                  "train.py --hf-token [masked] --epochs 3",
		"https://s3/x?X-Amz-Signature=abc&b=1":                "https://s3/x?X-Amz-Signature=[masked]&b=1",
		"using hf_" + long + " and ghp_" + long:               "using [masked] and [masked]",
		"id AKIA" + strings.Repeat("A", 16):                   "id [masked]",
		"eyJ" + long + "." + long + "." + long:                "[masked]",
		"-----BEGIN RSA PRIVATE KEY-----\nabc\ndef":           "[masked]",
		"abc\ndef\n-----END RSA PRIVATE KEY-----\nmore":       "[masked]\nmore",
		`secret "db" not found; tokens: 4096, max_tokens=512`: `secret "db" not found; tokens: 4096, max_tokens=512`,
	} {
		if got := Mask(in); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRecognize(t *testing.T) {
	table := Table(yamlfile.Must[Pattern](`[{name: bad_shard, match: 'corrupt shard (\d+)', summary: shard $1 is corrupt, fault: user}]`))
	for log, want := range map[string]string{
		"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB":                                                      "cuda_oom user: CUDA ran out of memory",
		"[Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)":                                                   "nccl_timeout unknown: an NCCL operation timed out",
		"NVRM: Xid (PCI:0000:3b:00): 79, pid=1\nNCCL error in: ProcessGroupNCCL.cpp":                                                  "gpu_xid infrastructure: the GPU driver reported Xid 79",
		"NVRM: Xid (PCI:0000:3b:00): 31, MMU fault":                                                                                   "gpu_xid_application unknown: the GPU driver reported Xid 31, which is usually a fault in the program",
		"RuntimeError: CUDA error: uncorrectable ECC error encountered":                                                               "gpu_ecc infrastructure: a GPU reported an uncorrectable error",
		"OSError: [Errno 28] No space left on device":                                                                                 "no_space unknown: no space was left on a disk",
		"KeyError: 'a'\nTraceback (most recent call last):\n  File \"t.py\"\n[rank0]: ValueError: x\ntorch.errors.ChildFailedError: ": "python_exception user: Python raised ValueError",
		"ValueError: corrupt shard 12":                                                                                                "bad_shard user: shard 12 is corrupt",
		"epoch 3: error rate 0.2":                                                                                                     "",
	} {
		got := ""
		if s := table.Recognize(strings.Split(log, "\n")); s != nil {
			got = fmt.Sprintf("%s %s: %s", s.Name, s.Fault, s.Summary)
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", log, got, want)
		}
	}
}

func TestTidyKeepsTheEnd(t *testing.T) {
	raw := strings.Split(strings.Repeat(strings.Repeat("x", 5000)+"\n", 40)+"10%\r50%\r99%\r\n  \x1b[31mindented\x1b[0m", "\n")
	lines, truncated := CleanLines(raw)
	if got := strings.Join(lines, "\n"); !truncated || len(got) > maxBytes || !strings.HasSuffix(got, "x…\n99%\n  indented") {
		t.Errorf("%d bytes, ending %q", len(got), got[len(got)-30:])
	}
}

func FuzzTidy(f *testing.F) {
	f.Add("password=a\n\x00\xff\x1b[1m\r")
	f.Fuzz(func(t *testing.T, log string) {
		lines, _ := CleanLines(strings.Split(log, "\n"))
		if got := strings.Join(lines, "\n"); len(got) > maxBytes || !utf8.ValidString(got) || strings.ContainsAny(got, "\x00\x1b\r") {
			t.Errorf("%q", got)
		}
		Table{}.Recognize(lines)
	})
}
