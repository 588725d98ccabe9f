package demo

import (
	"fmt"
	"strings"
)

var (
	outOfMemory = &exit{137, "OOMKilled", `
reading shard 14 of 64 (9.1 GiB)
reading shard 15 of 64 (9.4 GiB)
building the index in memory`}

	cudaOutOfMemory = &exit{1, "Error", `
step 1840 | loss 2.914 | sequence length 16384
Traceback (most recent call last):
  File "/app/train.py", line 212, in train_step
    loss.backward()
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 12.50 GiB.`}

	terminated = &exit{143, "Error", `
received SIGTERM, saving a checkpoint`}

	missingKey = &exit{1, "Error", `
loading checkpoint /checkpoints/latest
Traceback (most recent call last):
  File "/app/checkpoint.py", line 48, in restore
    schedule = state["lr_schedule"]
KeyError: 'lr_schedule'`}
)

func eccError(rank int) *exit {
	return ofRank(rank, 1, `
step 41230 | loss 1.8472 | 412k tokens/s
step 41240 | loss 1.8455 | 411k tokens/s
Traceback (most recent call last):
  File "/app/train.py", line 212, in train_step
    loss.backward()
RuntimeError: CUDA error: uncorrectable ECC error encountered`)
}

func ncclTimeout(rank int) *exit {
	return ofRank(rank, 134, `
step 41240 | loss 1.8455 | 411k tokens/s
Watchdog caught collective operation timeout: WorkNCCL(OpType=ALLREDUCE) ran for 600000 milliseconds before timing out.`)
}

func peerGone(rank int) *exit {
	return ofRank(rank, 1, `
torch.distributed.DistBackendError: NCCL error: remote process exited or there was a network error`)
}

// ofRank marks each line as torchrun does.
func ofRank(rank int, code int32, log string) *exit {
	return &exit{code, "Error", strings.ReplaceAll(log, "\n", fmt.Sprintf("\n[rank%d]: ", rank))}
}
