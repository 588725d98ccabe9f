# How a worker ended, and the errors that only pass another one on. Among wrappers, those that say more come first.

- name: killed
  signal: SIGKILL
  kind: signal
  summary: A process was killed by SIGKILL, most often for lack of memory
  advice: Compare the pod's use of memory with its limit, and look for the OOM killer in the node's kernel log.
  source: signal(7)
  example: '/app/run.sh: line 9:    81 Killed                  python train.py'

- name: segfault
  signal: SIGSEGV
  kind: signal
  summary: A process crashed with SIGSEGV, a segmentation fault
  fault: user
  advice: Run it with PYTHONFAULTHANDLER=1, and check that its native libraries were built for each other.
  source: signal(7)
  example: 'torch.multiprocessing.spawn.ProcessExitedException: process 1 terminated with signal SIGSEGV'

- name: bus_error
  signal: SIGBUS
  kind: signal
  summary: A process crashed with SIGBUS, as when shared memory (/dev/shm) is full or a mapped file cannot be read
  advice: Mount a larger emptyDir with medium Memory at /dev/shm. If it is large enough, check the data's volume.
  source: signal(7)
  example: 'mpirun noticed that process rank 3 with PID 0 on node worker-1 exited on signal 7 (Bus error).'

- name: illegal_instruction
  signal: SIGILL
  kind: signal
  summary: A process crashed with SIGILL, an illegal instruction, as when it was built for a newer CPU
  advice: Build it for the node's CPU, or select nodes with a newer one.
  source: signal(7)
  example: Illegal instruction (core dumped)

- name: arithmetic_error
  signal: SIGFPE
  kind: signal
  summary: A process crashed with SIGFPE, an arithmetic error in native code
  fault: user
  advice: Look for an empty batch or tensor.
  source: signal(7)
  example: "subprocess.CalledProcessError: Command '['python', 'train.py']' died with <Signals.SIGFPE: 8>."

- name: nccl_error
  contains: [ncclSystemError, ncclInternalError, NCCL error]
  kind: wrapper
  summary: 'NCCL failed, and does not say why: ${error}'
  advice: Look for a rank that died earlier. If there is none, check the network with NCCL_DEBUG=INFO.
  source: NCCL, ncclResult_t 2 and 3
  example: 'RuntimeError: NCCL error in: ProcessGroupNCCL.cpp:825, unhandled system error, NCCL version 2.7.8'

- name: nccl_timeout
  contains: [Received a dump signal due to a collective timeout, Observed flight recorder dump signal]
  kind: wrapper
  summary: It was stopped because an NCCL operation timed out on another worker
  advice: This worker may be the one that the others waited for. See where it stopped printing.
  source: PyTorch, c10d/ProcessGroupNCCL.cpp
  example:
    '[E304 10:15:01.2 ProcessGroupNCCL.cpp:1484] Observed flight recorder dump signal from another rank via TCPStore.'

- name: terminated
  signal: SIGTERM
  kind: wrapper
  summary: It was told to stop by SIGTERM
  advice: Look for what sent the signal, such as a script, a sidecar or the node.
  source: signal(7), and PyTorch, elastic/multiprocessing/api.py
  example: 'torch.distributed.elastic.multiprocessing.api.SignalException: Process 7 got signal: 15'

- name: terminated
  contains: [SignalException, KeyboardInterrupt]
  kind: wrapper
  summary: 'It was told to stop by a signal: ${error}'
  advice: Look for what sent the signal, such as a script, a sidecar or the node.
  source: PyTorch, elastic/multiprocessing/api.py, and Python's handler of SIGINT
  example: KeyboardInterrupt

- name: aborted
  signal: SIGABRT
  kind: wrapper
  summary: A process aborted with SIGABRT, and its own error is not in the log
  advice: Look further back in the log. NCCL's watchdog ends a worker in this way after a timeout.
  source: signal(7)
  example: "[ERROR] [launch.py:325:sigkill_handler] ['python', 'train.py'] exits with return code = -6"

- name: command_failed
  contains: [returned non-zero exit status]
  except: 'python|torchrun|deepspeed|accelerate|mpirun'
  kind: wrapper
  summary: 'A command that the program ran failed: ${error}'
  advice: Look for that command's own output in the log.
  source: Python's subprocess module
  example: "subprocess.CalledProcessError: Command '['tar', 'xf', 'data.tar']' returned non-zero exit status 2."

- name: worker_failed
  contains:
    - ChildFailedError
    - 'failed (exitcode:'
    - exits with return code
    - ProcessRaisedException
    - ProcessExitedException
    - returned non-zero exit status
    - exited with exit code
    - processes exited with non-zero status
    - Primary job  terminated normally
    - BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES
    - MPI_ABORT was invoked
    - ray.exceptions.RayTaskError
    - TrainingFailedError
    - exited unexpectedly
    - died unexpectedly
    - BrokenProcessPool
    - Engine core initialization failed
    - EngineDeadError
    - WorkerProc initialization failed
  kind: wrapper
  summary: 'A worker process failed, and its own error is not in the log: ${error}'
  advice: Look further back in the log, or in the worker's own log file. With torchrun, decorate main with @record.
  source: torchrun, DeepSpeed, Accelerate, torch.multiprocessing, Open MPI, MPICH, Ray and vLLM
  example: "subprocess.CalledProcessError: Command '['python', 'train.py']' returned non-zero exit status 1."

- name: gpu_xid
  contains: [Xid]
  match: '\bXid(?: \([^)]*\))?:? (45|63|92)\b'
  kind: wrapper
  summary: The GPU driver reported Xid $1, which is not a cause in itself
  advice: Look for an earlier error in the log, or an earlier Xid in the node's kernel log.
  source: NVIDIA Xid catalog, 45 (clean-up after an abort), 63 (a row was remapped) and 92 (corrected errors)
  example: 'NVRM: Xid (PCI:0000:3b:00): 45, pid=84, name=python3, Ch 00000001'
