package fleet

// This file lists the ways in which a gang fails.

import "time"

// ending is how one pod ends.
type ending struct {
	exitCode int32
	// reason is the container's. It is empty if the kubelet reports no end.
	reason string
	log    string
	// disruption is the reason of the pod's DisruptionTarget condition, and podReason that of its status.
	disruption, podReason string
}

func exitWith(code int32, log string) ending {
	return ending{exitCode: code, reason: "Error", log: log}
}

func raise(exception string) ending {
	return exitWith(1, "Traceback (most recent call last):\n"+
		"  File \"/app/train.py\", line 212, in train_step\n    loss.backward()\n"+exception)
}

var (
	success  = ending{reason: "Completed"}
	peerGone = raise("torch.distributed.DistBackendError: " +
		"NCCL error: remote process exited or there was a network error")
	timedOut = exitWith(134, "Watchdog caught collective operation timeout: WorkNCCL(OpType=ALLREDUCE) "+
		"ran for 600000 milliseconds before timing out.")
)

// failure is how a gang's culprit and its peers end, and how long after the trouble began.
type failure struct {
	culprit, peers           ending
	culpritAfter, peersAfter time.Duration
}

// peersSpread is how far apart the peers end.
const peersSpread = 15 * time.Second

// crash is a failure that the peers notice at once.
func crash(culprit ending) failure {
	return failure{culprit: culprit, peers: peerGone, peersAfter: time.Second}
}

// These are the nodes' doing.
var (
	eccError = failure{
		culprit:    raise("RuntimeError: CUDA error: uncorrectable ECC error encountered"),
		peers:      timedOut,
		peersAfter: 10 * time.Minute,
	}
	gpuOffTheBus = crash(exitWith(134, "Unable to determine the device handle for GPU 0000:9A:00.0: GPU is lost"))
	lostWithNode = failure{
		culprit:      ending{disruption: "DeletionByTaintManager"},
		culpritAfter: noticeTime + evictionTime,
		peers:        peerGone,
		peersAfter:   10 * time.Second,
	}
)

// These can be a node's doing or a user's, and look the same either way.
var (
	plainExit = crash(exitWith(1, ""))
	hang      = failure{
		culprit:      exitWith(137, ""),
		culpritAfter: 12 * time.Minute,
		peers:        timedOut,
		peersAfter:   10 * time.Minute,
	}
)

// These are the users' doing.
var (
	keyError        = crash(raise("KeyError: 'labels'"))
	outOfMemory     = crash(ending{exitCode: 137, reason: "OOMKilled"})
	cudaOutOfMemory = crash(raise("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 12.50 GiB."))
	illegalAccess   = crash(raise("RuntimeError: CUDA error: an illegal memory access was encountered"))
	killed          = crash(exitWith(137, ""))
	missingModule   = raise("ModuleNotFoundError: No module named 'flash_attn'")
	badImport       = failure{culprit: missingModule, peers: missingModule}
)

// These are the cluster's doing, on purpose.
var (
	preemption = crash(ending{exitCode: 143, reason: "Error", disruption: "PreemptionByScheduler"})
	drain      = crash(ending{exitCode: 143, reason: "Error", disruption: "EvictionByEvictionAPI"})
	shutdown   = crash(ending{exitCode: 143, reason: "Error", podReason: "Terminated"})
)
