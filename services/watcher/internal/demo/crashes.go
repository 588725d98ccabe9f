package demo

import (
	"fmt"
	"strings"
)

// crash is one way in which a container fails.
type crash struct {
	exitCode int32
	// reason is the kubelet's word for it.
	reason string
	// log is what the container printed last. It starts with a newline.
	log string
}

func (c *crash) logLines() []string { return strings.Split(strings.TrimSpace(c.log), "\n") }

// A process that a signal kills exits with 128 and the signal's number.
const (
	exitError   = 1
	exitSIGABRT = 134
	exitSIGKILL = 137
	exitSIGTERM = 143
)

var (
	outOfMemory = &crash{exitCode: exitSIGKILL, reason: "OOMKilled", log: `
reading shard 14 of 64 (9.1 GiB)
reading shard 15 of 64 (9.4 GiB)
building the index in memory`}

	cudaOutOfMemory = &crash{exitCode: exitError, reason: "Error", log: `
step 1840 | loss 2.914 | sequence length 16384
Traceback (most recent call last):
  File "/app/train.py", line 212, in train_step
    loss.backward()
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 12.50 GiB.`}

	sigterm = &crash{exitCode: exitSIGTERM, reason: "Error", log: `
received SIGTERM, saving a checkpoint`}

	pythonKeyError = &crash{exitCode: exitError, reason: "Error", log: `
loading checkpoint /checkpoints/latest
Traceback (most recent call last):
  File "/app/checkpoint.py", line 48, in restore
    schedule = state["lr_schedule"]
KeyError: 'lr_schedule'`}
)

// eccError is the crash of a rank whose GPU has bad memory.
func eccError(rank int) *crash {
	return rankCrash(rank, exitError, `
step 41230 | loss 1.8472 | 412k tokens/s
step 41240 | loss 1.8455 | 411k tokens/s
Traceback (most recent call last):
  File "/app/train.py", line 212, in train_step
    loss.backward()
RuntimeError: CUDA error: uncorrectable ECC error encountered`)
}

// gpuOffTheBus is the crash of a rank whose GPU has stopped answering.
func gpuOffTheBus(rank int) *crash {
	return rankCrash(rank, exitSIGABRT, `
step 5820 | loss 1.2164 | 138k tokens/s
terminate called after throwing an instance of 'c10::Error'
  what():  CUDA error: unspecified launch failure
Unable to determine the device handle for GPU 0000:9A:00.0: GPU is lost`)
}

// missingLabels is the crash of a rank that meets a record which its code does not expect.
func missingLabels(rank int) *crash {
	return rankCrash(rank, exitError, `
Traceback (most recent call last):
  File "/app/train.py", line 188, in evaluate
    labels = batch["labels"]
KeyError: 'labels'`)
}

// ncclTimeout is the crash of a rank that has waited in vain for another.
func ncclTimeout(rank int) *crash {
	return rankCrash(rank, exitSIGABRT, `
step 41240 | loss 1.8455 | 411k tokens/s
Watchdog caught collective operation timeout: WorkNCCL(OpType=ALLREDUCE) `+
		`ran for 600000 milliseconds before timing out.`)
}

// peerGone is the crash of a rank that has lost its connection to another.
func peerGone(rank int) *crash {
	return rankCrash(rank, exitError, `
torch.distributed.DistBackendError: NCCL error: remote process exited or there was a network error`)
}

// peerAborted is like peerGone, for a rank that NCCL's watchdog then aborts.
func peerAborted(rank int) *crash {
	aborted := peerGone(rank)
	aborted.exitCode = exitSIGABRT
	return aborted
}

// rankCrash returns a crash whose log has the rank at the start of each line, as torchrun prints it.
func rankCrash(rank int, exitCode int32, log string) *crash {
	prefix := fmt.Sprintf("[rank%d]: ", rank)
	return &crash{exitCode: exitCode, reason: "Error", log: strings.ReplaceAll(log, "\n", "\n"+prefix)}
}
