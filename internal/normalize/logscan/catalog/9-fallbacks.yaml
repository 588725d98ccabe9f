# Errors that no other entry knows. The first that matches wins.
#
# Words are not looked for in the exceptions with which a program rejects its own input, such as ValueError.

- name: python_exception
  fallback: python
  contains: &outside
    - 'cuda '
    - cudnn
    - gpu
    - nccl
    - nvml
    - rocm
    - ' tpu'
    - xlaruntime
    - jaxruntime
    - nvidia
    - the driver
    - hardware
    - infiniband
    - rdma
    - mpi_
    - socket
    - connect
    - network
    - rpc
    - httperror
    - 'http '
    - timeout
    - timed out
    - deadline
    - unavailable
    - unreachable
    - broken pipe
    - i/o
    - ioerror
    - ioexception
    - 'oserror: [errno'
    - eoferror
    - ' mount'
    - preempt
  kind: vague
  summary: Python raised ${exception}
  advice: &eitherSide
    Read its last lines. The program, a device or a service can cause this, so see whether it happens again.
  source: Words for what lies outside the program
  example: 'TimeoutError: timed out'

- name: java_exception
  fallback: java
  contains: *outside
  kind: vague
  summary: Java threw ${exception}
  advice: *eitherSide
  source: Words for what lies outside the program
  example: 'Exception in thread "main" java.io.IOException: Filesystem closed'

- name: error_message
  fallback: line
  contains: *outside
  kind: vague
  summary: 'The program reported an error: ${error}'
  advice: *eitherSide
  source: Words for what lies outside the program
  example: 'ERROR: the GPU health check did not pass'

- name: python_exception
  fallback: python
  summary: Python raised ${exception}
  fault: user
  advice: Read the traceback in its last lines.
  source: Python's traceback module
  example: "KeyError: 'label'"

- name: java_exception
  fallback: java
  summary: Java threw ${exception}
  fault: user
  advice: Read the stack trace in its last lines.
  source: Throwable.printStackTrace
  example: 'Exception in thread "main" java.lang.IllegalArgumentException: no such column'

- name: error_message
  fallback: line
  summary: 'The program reported an error: ${error}'
  fault: user
  advice: Read its last lines.
  source: The levels of common logging libraries
  example: 'ERROR: the config has no key "model"'
