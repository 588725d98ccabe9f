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
  contains:
    - insufficient shared memory
    - out of shared memory
    - unable to allocate shared memory
    - exceeds memory available in /dev/shm
    - exceeds /dev/shm size
    - Insufficient space in /dev/shm
    - not enough space for the shared memory
  summary: *shmFull
  fault: user
  advice: *growShm
  source: PyTorch's DataLoader.cpp, Ray, vLLM and Open MPI
  example:
    'ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient shared memory (shm).'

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
    - 'MemoryError: Unable to allocate'
    - ArrowMemoryError
    - 'Memory cgroup out of memory'
    - oom_kill event
    - oom-kill event
    - exceeding memory limits
  summary: 'The program ran out of memory: ${error}'
  fault: user
  advice: Give it more memory, or hold less in memory at a time.
  source: The allocators of the JVM, Ray, PyTorch, NumPy, C++, Node.js and Go
  example: 'Exception in thread "main" java.lang.OutOfMemoryError: GC overhead limit exceeded'

- name: too_many_threads
  contains:
    - "can't start new thread"
    - unable to create new native thread
    - pthread_create failed
    - Thread creation failed
    - 'thread: Resource temporarily unavailable'
    - 'fork: Resource temporarily unavailable'
    - 'fork: retry: Resource temporarily unavailable'
  summary: 'The program could not start another thread or process: ${error}'
  advice: Set OMP_NUM_THREADS and use fewer workers. If it has few threads, have the node's limit on pids checked.
  source: EAGAIN from pthread_create(3) and fork(2)
  example: "RuntimeError: can't start new thread"

- name: no_space
  contains: [No space left on device, Disk quota exceeded, Not enough disk space]
  summary: 'No space was left on a disk: ${error}'
  advice: Free or enlarge the volume that it writes to. If that is /dev/shm, mount a larger emptyDir with medium Memory.
  source: ENOSPC and EDQUOT
  example: 'OSError: [Errno 122] Disk quota exceeded'

- name: storage_failed
  contains:
    - Input/output error
    - Remote I/O error
    - Cannot send after transport endpoint shutdown
    - Structure needs cleaning
    - Communication error on send
    - '[Errno 112] Host is down'
    - Remounting filesystem read-only
    - not responding, still trying
    - not responding, timed out
    - This client was evicted
  summary: 'A file system failed: ${error}'
  fault: infrastructure
  lasting: true
  advice: &checkStorage Run it again, and have the volume and its server checked.
  source: EIO, EREMOTEIO, EUCLEAN, ECOMM, EHOSTDOWN and ESHUTDOWN, and the kernel's ext4, NFS and Lustre
  example: "OSError: [Errno 5] Input/output error: '/data/shard-0042.tar'"

- name: storage_failed
  contains: [Transport endpoint is not connected, "Software caused connection abort: '/"]
  except: '(?i)socket|shutdown'
  summary: 'A mounted file system has lost its connection: ${error}'
  fault: infrastructure
  advice: *checkStorage
  source: ENOTCONN and ECONNABORTED from a FUSE mount whose daemon has gone
  example: "OSError: [Errno 107] Transport endpoint is not connected: '/gcs/train'"

- name: storage_failed
  contains: [BlockMissingException, All datanodes, Name node is in safe mode]
  summary: 'HDFS could not serve a file: ${error}'
  fault: infrastructure
  advice: Run it again, and have the data nodes checked.
  source: Hadoop, DFSInputStream, DataStreamer and SafeModeException
  example: 'Caused by: org.apache.hadoop.hdfs.BlockMissingException: Could not obtain block: BP-1:blk_2'

- name: stale_file
  contains: [Stale file handle, Stale NFS file handle]
  summary: A file on a shared file system was replaced or lost while it was open (stale file handle)
  advice: Give each pod its own cache and output directories. If they have that, have the file server checked.
  source: ESTALE
  example: 'OSError: [Errno 116] Stale file handle'

- name: read_only
  contains: [Read-only file system]
  kind: vague
  summary: 'The program wrote to a read-only file system: ${error}'
  advice: Write to a volume that is mounted read-write. If it was, have its disk checked.
  source: EROFS
  example: "OSError: [Errno 30] Read-only file system: '/app/out'"

- name: too_many_files
  contains: [Too many open files, received 0 items of ancdata]
  summary: 'The program has too many open files: ${error}'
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
  contains:
    - PytorchStreamReader failed
    - Error while deserializing header
    - pickle data was truncated
    - unexpected end of data
    - Compressed file ended before
    - Consistency check failed
    - DataLossError
  kind: vague
  summary: 'A checkpoint or a data file is damaged or incomplete: ${error}'
  advice: Resume from an earlier checkpoint, or download the file again.
  source: PyTorch, caffe2/serialize/inline_container.cc, safetensors, huggingface_hub, TensorFlow and Python
  example: 'RuntimeError: PytorchStreamReader failed reading zip archive: failed finding central directory'
