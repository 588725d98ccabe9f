package logscan

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// lines joins parts of a log, each of which may have several lines.
func lines(parts ...string) []string { return strings.Split(strings.Join(parts, "\n"), "\n") }

// traceback is a Python traceback with a prefix on each line.
func traceback(prefix, source, exception string) string {
	return prefix + "Traceback (most recent call last):\n" +
		prefix + `  File "/app/train.py", line 148, in main` + "\n" +
		prefix + "    " + source + "\n" +
		prefix + exception
}

func repeated(line string, n int) string {
	return strings.TrimSuffix(strings.Repeat(line+"\n", n), "\n")
}

// torchrunSummary is what torchrun prints when a worker has ended with an exit code.
func torchrunSummary(worker, exitCode int) string {
	return fmt.Sprintf(`E0304 10:15:03.402000 7 api.py:869] failed (exitcode: %[2]d) local_rank: %[1]d (pid: 84)
Traceback (most recent call last):
  File "/opt/venv/bin/torchrun", line 8, in <module>
torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
=====
Failures:
[1]:
  rank      : 7 (local_rank: 7)
  exitcode  : -9 (pid: 88)
  traceback : Signal 9 (SIGKILL) received by PID 88
-----
Root Cause (first observed failure):
[0]:
  rank      : %[1]d (local_rank: %[1]d)
  exitcode  : %[2]d (pid: 84)
=====`, worker, exitCode)
}

const (
	steps      = "step 10 loss 2.31\nstep 20 loss 2.29\nstep 30 loss 2.27"
	lostPeer   = "RuntimeError: [gloo/transport/tcp/pair.cc:553] Connection closed by peer [10.0.7.21]:31544"
	eccError   = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
	dnsError   = "socket.gaierror: [Errno -3] Temporary failure in name resolution"
	watchdog   = "[rank1]:[E ProcessGroupNCCL.cpp:616] [Rank 1] Watchdog caught collective operation timeout"
	portFailed = "n:84:131 [3] net_ib.cc:115 NCCL WARN NET/IB : mlx5_3:1 Got async event : port error"
)

func describe(finding *Finding) string {
	if finding == nil {
		return ""
	}
	return fmt.Sprintf("%s %s", finding.Signature.Name, finding.Signature.Fault)
}

func TestScanFindsTheFirstRealError(t *testing.T) {
	tests := []struct {
		name string
		log  []string
		// want is the signature's name and fault, or empty if there is none.
		want, wantWorker string
	}{
		{name: "ordinary output", log: lines(steps, "epoch 3: error rate 0.2")},
		{
			name: "behind hundreds of lines of other workers",
			log: lines(traceback("[rank3]: ", "x['a']", "KeyError: 'a'"), repeated("[rank4]: flushing", 600),
				traceback("[rank5]: ", "sync()", lostPeer), torchrunSummary(5, 1)),
			want: "python_exception user", wantWorker: "3",
		},
		{
			name: "after a neighbor that lost it",
			log:  lines(traceback("[rank5]: ", "sync()", lostPeer), traceback("[rank3]: ", "step()", eccError)),
			want: "gpu_ecc infrastructure", wantWorker: "3",
		},
		{
			name: "in interleaved tracebacks",
			log: lines("[rank0]: Traceback (most recent call last):", "[rank1]: Traceback (most recent call last):",
				`[rank1]:   File "a.py", line 1`, `[rank0]:   File "a.py", line 2`, "[rank0]: "+lostPeer,
				`[rank1]:     raise Broken("uncorrectable ECC error")`, "[rank1]: train.Diverged: loss is NaN"),
			want: "python_exception user", wantWorker: "1",
		},
		{
			name: "behind a progress bar on the same line",
			log:  lines(" 45%|████     | 450/1000 [01:10<01:25,  6.4it/s][rank2]: " + eccError),
			want: "gpu_ecc infrastructure", wantWorker: "2",
		},
		{
			name: "under mpirun's and pdsh's prefixes",
			log:  lines(traceback("worker-1: [1,6]<stderr>:", "step()", "ValueError: bad shape")),
			want: "python_exception user", wantWorker: "6",
		},
		{
			name: "at the start of a chain",
			log: lines(traceback("", "get()", dnsError), "",
				"During handling of the above exception, another exception occurred:",
				"", traceback("", "log(e.code)", "AttributeError: no attribute 'code'")),
			want: "dns_failure infrastructure",
		},
		{
			name: "not in a quoted source line",
			log:  lines(traceback("", `if "CUDA out of memory" in e.msg:`, "AttributeError: no attribute 'msg'")),
			want: "python_exception user",
		},
		{
			name: "not in a key's name",
			log:  lines(traceback("", "cfg[key]", "KeyError: 'cudaErrorECCUncorrectable'")),
			want: "python_exception user",
		},
		{
			name: "not in echoed settings",
			log:  lines("+ grep 'fallen off the bus' kern.log", `"retry_on": "Connection refused",`, "exiting"),
		},
		{
			name: "not in an exception that training outlived",
			log:  lines(traceback("", "upload()", dnsError), steps, traceback("", "x['a']", "KeyError: 'a'")),
			want: "python_exception user",
		},
		{
			name: "not in an exception that was retried",
			log:  lines(traceback("", "get()", dnsError), "Retrying in 5 s", traceback("", "x['a']", "KeyError: 'a'")),
			want: "python_exception user",
		},
		{
			name: "not in a warning that was retried before a timeout",
			log:  lines("WARNING Temporary failure in name resolution, retrying", watchdog),
			want: "nccl_timeout unknown", wantWorker: "1",
		},
		{
			name: "in an outlived warning of damage that a timeout follows from",
			log:  lines(portFailed, steps, watchdog),
			want: "fabric_down infrastructure",
		},
		{
			name: "not in that warning before a bug",
			log:  lines(portFailed, steps, traceback("", "x['a']", "KeyError: 'a'")),
			want: "python_exception user",
		},
		{
			name: "not in a victim's accident while it cleans up",
			log:  lines(traceback("[rank1]: ", "sync()", lostPeer), traceback("[rank1]: ", "end()", "TypeError: x")),
			want: "peer_lost unknown", wantWorker: "1",
		},
		{
			name: "in a signal that ended another worker than the victim",
			log:  lines(traceback("[rank5]: ", "sync()", lostPeer), torchrunSummary(3, -11)),
			want: "segfault user", wantWorker: "3",
		},
		{
			name: "not in a signal that ended the victim itself",
			log:  lines(traceback("[rank5]: ", "sync()", lostPeer), torchrunSummary(5, -11)),
			want: "peer_lost unknown", wantWorker: "5",
		},
		{
			name: "not in the signal with which torchrun ended the other workers",
			log:  lines(torchrunSummary(3, 1)),
			want: "worker_failed unknown", wantWorker: "3",
		},
		{
			name: "in the program's own complaint before its launcher's",
			log:  lines("ERROR: the config has no key model", torchrunSummary(3, 1)),
			want: "error_message user", wantWorker: "3",
		},
		{
			name: "a service's reset connection is no lost peer",
			log:  lines(traceback("", "get()", "ConnectionResetError: [Errno 104] Connection reset by peer")),
			want: "connection_failed unknown",
		},
		{
			name: "in the warning that explains why the program found no GPU",
			log: lines("cuda/__init__.py:129: UserWarning: CUDA initialization: Error 802: system not yet initialized",
				traceback("", "check()", "ValueError: Your setup doesn't support bf16/gpu.")),
			want: "gpu_fabric_not_ready infrastructure",
		},
		{name: "a count is no signal", log: lines("Received 9 shards")},
		{
			name: "an unknown error about a device blames nobody",
			log:  lines(traceback("", "run()", "RuntimeError: the GPU returned status 7")),
			want: "python_exception unknown",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			finding := Scanner{}.Scan(test.log)
			if got := describe(finding); got != test.want {
				t.Fatalf("got %q, want %q: %+v", got, test.want, finding)
			}
			if finding != nil && finding.Worker != test.wantWorker {
				t.Errorf("the worker is %q, want %q", finding.Worker, test.wantWorker)
			}
		})
	}
}

func TestAVictimNamesItsPeer(t *testing.T) {
	for message, want := range map[string]string{
		lostPeer: "10.0.7.21",
		"RuntimeError: [gloo/pair.cc:537] Read error [fd00::7]:5188: Connection reset by peer": "fd00::7",
		"NCCL WARN socketProgress: Connection closed by remote peer train-3.train<4011>":       "train-3.train",
	} {
		if finding := (Scanner{}).Scan(lines(message)); finding == nil || finding.Peer != want {
			t.Errorf("%q gives %+v, want the peer %s", message, finding, want)
		}
	}
}

func TestASummaryQuotesTheErrorMaskedUnlessThatIsOff(t *testing.T) {
	tests := []struct{ log, quoted, unquoted string }{
		{"KeyError: 'label'", "Python raised KeyError: 'label'", "Python raised KeyError"},
		{"app.BadError: $1 password=hunter2", "Python raised BadError: $1 password=[masked]", "Python raised BadError"},
		{"OSError: Remote I/O error", "A file system failed: OSError: Remote I/O error", "A file system failed"},
	}
	for _, test := range tests {
		for quoting, want := range map[Quoting]string{QuoteErrors: test.quoted, QuoteNoErrors: test.unquoted} {
			if got := NewScanner(nil, quoting).Scan(lines(test.log)).Signature.Summary; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestTheUsersPatternsComeFirstAndCanSayTheSameThings(t *testing.T) {
	scanner := NewScanner(yamlfile.Must[Pattern](`
- {name: bad_shard, match: 'corrupt shard (\S+)', summary: shard $1 is corrupt, fault: user}
- {name: lost_server, contains: [parameter server went away], victim: true}`), QuoteErrors)

	tests := []struct {
		log         []string
		wantSummary string
		wantVictim  bool
	}{
		{log: lines("INFO corrupt shard 12", "ValueError: x"), wantSummary: "shard 12 is corrupt"},
		{log: lines("corrupt shard token=hunter2"), wantSummary: "shard token=[masked] is corrupt"},
		{log: lines("RuntimeError: Parameter Server went away"), wantSummary: "lost_server", wantVictim: true},
		{log: lines(traceback("", `f("corrupt shard 1")`, "KeyError: 1")), wantSummary: "Python raised KeyError: 1"},
	}
	for _, test := range tests {
		signature := scanner.Scan(test.log).Signature
		if signature.Summary != test.wantSummary || signature.Victim != test.wantVictim {
			t.Errorf("%q gives %+v", test.log, signature)
		}
	}
}

func TestAPatternThatFailsItsExampleIsRefused(t *testing.T) {
	for keys, want := range map[string]string{
		`example: damaged shard 1`:                       "does not match its own example",
		`example: corrupt shard 1, summary: shard $2`:    "has $2",
		`example: corrupt shard 1, summary: 'a ${eror}'`: "has ${eror}",
	} {
		table := Table(yamlfile.Must[Pattern](`[{name: bad_shard, match: 'corrupt shard (\d+)', ` + keys + `}]`))
		if err := table.CheckExamples(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}

func TestAnExcerptIncludesAnErrorThatIsFarBack(t *testing.T) {
	log := lines(steps, traceback("[rank3]: ", "x['a']", "KeyError: 'a'"),
		repeated("[rank4]: flushing", 300), "the end")
	finding := Scanner{}.Scan(log)

	for _, maxLines := range []int{1, 2, 3, 10, 50} {
		excerpt, truncated := Excerpt(log, finding, Size{Lines: maxLines, Bytes: MaxExcerptBytes})
		joined := strings.Join(excerpt, "\n")
		if !truncated || len(excerpt) > maxLines || !strings.Contains(joined, finding.Signature.Line) {
			t.Errorf("with room for %d lines, got %q", maxLines, excerpt)
		}
		hasEnd := strings.Contains(joined, "lines left out") && strings.HasSuffix(joined, "the end")
		if maxLines >= 10 && !hasEnd {
			t.Errorf("with room for %d lines, the end is missing: %q", maxLines, excerpt)
		}
	}
}

func TestAnExcerptKeepsTheEndOfALongLog(t *testing.T) {
	log := lines(repeated(strings.Repeat("x", 5000), 40), "10%\r50%\r99%\r", "  \x1b[31mindented\x1b[0m")

	excerpt, truncated := Excerpt(log, nil, Size{Lines: 50, Bytes: MaxExcerptBytes})

	got := strings.Join(excerpt, "\n")
	if !truncated || len(got) > MaxExcerptBytes {
		t.Errorf("got %d bytes, truncated %t", len(got), truncated)
	}
	if want := "x…\n99%\n  indented"; !strings.HasSuffix(got, want) {
		t.Errorf("the lines end in %q, want %q", got[len(got)-30:], want)
	}
}

func FuzzScan(f *testing.F) {
	f.Add("password=a\n\x00\xff\x1b[1m\r", 5)
	f.Add(traceback("[rank1]: ", "sync()", lostPeer)+"\n"+torchrunSummary(1, -6), 3)
	f.Add("Exception ignored in: x\nKeyError: 1\nCaused by: java.io.IOException\nmore\nretrying", 1)
	f.Fuzz(func(t *testing.T, log string, maxLines int) {
		size := Size{Lines: min(max(maxLines, 1), 1000), Bytes: MaxExcerptBytes}
		finding := Scanner{}.Scan(lines(log))
		excerpt, _ := Excerpt(lines(log), finding, size)

		got := strings.Join(excerpt, "\n")
		if len(got) > size.Bytes || len(excerpt) > size.Lines {
			t.Errorf("got %d bytes in %d lines, want at most %+v", len(got), len(excerpt), size)
		}
		if finding != nil {
			got += finding.Signature.Summary + finding.Signature.Line
		}
		if !utf8.ValidString(got) || strings.ContainsAny(got, "\x00\x1b\r") {
			t.Errorf("unsafe characters are left in %q", got)
		}
	})
}

func BenchmarkScan(b *testing.B) {
	log := lines(repeated(steps, 600), traceback("[rank1]: ", "sync()", lostPeer), torchrunSummary(1, 1))
	for b.Loop() {
		Scanner{}.Scan(log)
	}
}
