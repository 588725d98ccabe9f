# The host's memory, shared memory, and file systems. Most wordings are those of strerror(3).

- name: no_space
  contains:
    - No space left on device
    - while creating shared memory segment
    - unable to write to file </torch_
    - failed to extend /dev/shm
  with: [/dev/shm, shared memory, nccl-shm, shm.h, shmutils, </torch_, multiprocessing/synchronize.py]
  summary: &shmFull Shared memory (/dev/shm) is too small
  fault: user
  advice: &growShm Mount a larger emptyDir with medium Memory at /dev/shm. The default is 64 MB.
  source: NCCL, misc/shmutils.cc, and PyTorch, ATen/MapAllocator.cpp
  example: 'RuntimeError: unable to write to file </torch_133_1204_0>: No space left on device (28)'

- name: shared_memory
  contains: [insufficient shared memory, out of shared memory, unable to allocate shared memory]
  summary: *shmFull
  fault: user
  advice: *growShm
  source: PyTorch, torch/csrc/DataLoader.cpp
  example: 'ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient shared memory (shm).'

- name: out_of_memory
  contains:
    - java.lang.OutOfMemoryError
    - node running low on memory
    - killed due to memory pressure
    - ray.exceptions.OutOfMemoryError
    - ObjectStoreFullError
    - "DefaultCPUAllocator: can't allocate memory"
    - 'DefaultCPUAllocator: not enough memory'
    - ArrayMemoryError
    - std::bad_alloc
    - JavaScript heap out of memory
    - 'runtime: out of memory'
    - '[Errno 12] Cannot allocate memory'
  summary: 'The program ran out of memory: ${error}'
  fault: user
  advice: Give it more memory, or hold less in memory at a time.
  source: The allocators of the JVM, Ray, PyTorch, NumPy, C++, Node.js and Go
  example: 'Exception in thread "main" java.lang.OutOfMemoryError: GC overhead limit exceeded'

- name: no_space
  contains: [No space left on device, Disk quota exceeded, Not enough disk space]
  summary: No space was left on a disk
  advice: Free or enlarge the volume that it writes to. If that is /dev/shm, mount a larger emptyDir with medium Memory.
  source: ENOSPC and EDQUOT
  example: 'OSError: [Errno 122] Disk quota exceeded'

- name: storage_failed
  contains:
    - Input/output error
    - Remote I/O error
    - Cannot send after transport endpoint shutdown
    - Structure needs cleaning
  summary: 'A file system failed: ${error}'
  fault: infrastructure
  advice: &checkStorage Run it again, and have the volume and its server checked.
  source: EIO, EREMOTEIO, EUCLEAN, and ESHUTDOWN from a Lustre client that was evicted
  example: "OSError: [Errno 5] Input/output error: '/data/shard-0042.tar'"

- name: storage_failed
  contains: [Transport endpoint is not connected]
  except: '(?i)socket|shutdown'
  summary: 'A mounted file system has lost its connection: ${error}'
  fault: infrastructure
  advice: *checkStorage
  source: ENOTCONN from a FUSE mount whose daemon has gone
  example: "OSError: [Errno 107] Transport endpoint is not connected: '/gcs/train'"

- name: stale_file
  contains: [Stale file handle, Stale NFS file handle]
  summary: A file on a shared file system was replaced or lost while it was open (stale file handle)
  advice: Give each pod its own cache and output directories. If they have that, have the file server checked.
  source: ESTALE
  example: 'OSError: [Errno 116] Stale file handle'

- name: read_only
  contains: [Read-only file system]
  summary: 'The program wrote to a read-only file system: ${error}'
  advice: Write to a volume that is mounted read-write. If it was, have its disk checked.
  source: EROFS
  example: "OSError: [Errno 30] Read-only file system: '/app/out'"

- name: too_many_files
  contains: [Too many open files, received 0 items of ancdata]
  summary: The program has too many open files
  fault: user
  advice: Close files after use, use fewer data loader workers, or raise the limit with ulimit -n.
  source: EMFILE
  example: 'OSError: [Errno 24] Too many open files'

- name: checkpoint_write
  contains: [PytorchStreamWriter failed writing, unexpected pos, Error while serializing]
  with: [inline_container, PytorchStreamWriter, safetensor]
  kind: vague
  summary: A checkpoint could not be written, as when its disk is full
  advice: Check the free space and the health of the volume that it saves to.
  source: PyTorch, caffe2/serialize/inline_container.cc, and safetensors
  example: 'RuntimeError: [enforce fail at inline_container.cc:603] . unexpected pos 8100 vs 8000'

- name: damaged_file
  contains: [PytorchStreamReader failed, Error while deserializing header, pickle data was truncated]
  kind: vague
  summary: 'A checkpoint is damaged or incomplete: ${error}'
  advice: Resume from an earlier checkpoint, or download the file again.
  source: PyTorch, caffe2/serialize/inline_container.cc, safetensors and pickle
  example: 'RuntimeError: PytorchStreamReader failed reading zip archive: failed finding central directory'
