# The built-in failure signatures: patterns for well-known failures in a container's
# last log lines. Users add entries of the same form under the setting "signatures",
# and theirs are tried first.
#
# The first signature that matches any line wins, so the order matters. Hardware
# errors come first, because they also break NCCL and raise Python exceptions.
#
#   match    a regular expression that one line must match
#   except   a regular expression that the same line must not match
#   summary  goes into the cause's summary; $1 is the first group of "match"
#   fault    who is to blame: user, infrastructure or unknown
#   advice   what to try next

- name: gpu_ecc
  match: '(?i)uncorrectable (ECC|NVLink) error|cudaErrorECCUncorrectable|double bit ECC'
  summary: a GPU reported an uncorrectable error
  fault: infrastructure
  advice: Run it again on another node, and have this node's GPUs checked.

- name: gpu_xid_application
  match: '\bXid(?: \([^)]*\))?:? (13|31|43)\b'
  summary: the GPU driver reported Xid $1, which is usually a fault in the program
  fault: unknown
  advice: Run it with compute-sanitizer. If it fails only on this node, have the node checked.

- name: gpu_xid
  match: '\bXid(?: \([^)]*\))?:? (\d+)'
  summary: the GPU driver reported Xid $1
  fault: infrastructure
  advice: Run it again on another node, and have this node's GPUs checked.

- name: gpu_lost
  match: '(?i)GPU has fallen off the bus|GPU is lost'
  summary: a GPU dropped off the node
  fault: infrastructure
  advice: Run it again on another node, and have this node's GPUs checked.

- name: cuda_oom
  match: '(?i)(CUDA|HIP)( error:)? out of memory|CUDA_ERROR_OUT_OF_MEMORY|CUBLAS_STATUS_ALLOC_FAILED|OOM when allocating tensor|RESOURCE_EXHAUSTED: Out of memory'
  summary: CUDA ran out of memory
  fault: user
  advice: Lower the batch size or sequence length, checkpoint activations, or shard the model over more GPUs.

- name: no_space
  match: '(?i)no space left on device|disk quota exceeded'
  summary: no space was left on a disk
  fault: unknown
  advice: Free or enlarge the volume that it writes to. If that is /dev/shm, mount a larger emptyDir with medium Memory.

- name: nccl_timeout
  match: '(?i)watchdog caught collective operation timeout|NCCL.*time(d )?out'
  summary: an NCCL operation timed out
  fault: unknown
  advice: Look for a rank that died or hung earlier. If there is none, check the network with NCCL_DEBUG=INFO.

- name: nccl_error
  match: 'nccl(System|Remote|Internal|UnhandledCuda)Error|NCCL error'
  summary: NCCL failed
  fault: unknown
  advice: Look for a rank that died earlier. If there is none, check the network with NCCL_DEBUG=INFO.

- name: python_exception
  match: '^(?:\[\w+\]: ?)?((?:\w+\.)*[A-Z]\w*(?:Error|Exception|Interrupt|Exit|Failed|Timeout)|Exception|StopIteration)(?::|$)'
  # torchrun prints its own ChildFailedError after the exception that matters.
  except: 'ChildFailedError'
  summary: Python raised $1
  fault: user
  advice: Read the traceback in its last lines.
