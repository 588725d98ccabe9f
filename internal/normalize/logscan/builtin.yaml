# The usual killers, in order: the first that any line matches holds. Users'
# entries, under the setting "signatures", have the same form and come first.
# Hardware leads, because it also breaks NCCL and raises exceptions.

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
  except: 'ChildFailedError'  # torchrun's own, after the one that matters
  summary: Python raised $1
  fault: user
  advice: Read the traceback in its last lines.
