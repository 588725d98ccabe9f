# Mistakes in the program or its image that are not exceptions, or that would otherwise pass for a device's fault.

- name: wrong_architecture
  contains: [Exec format error]
  summary: A program was built for another CPU architecture, or a script lacks its first line (exec format error)
  fault: user
  advice: Build the image for the node's architecture, and start each script with a line such as "#!/bin/sh".
  source: ENOEXEC
  example: 'exec /app/train: exec format error'

- name: missing_program
  contains: [command not found, ': not found', "can't open file", error while loading shared libraries,
    'No module named']
  match: '(?:sh|line \d+|python[\d.]*|: \d+): |loading shared libraries'
  summary: 'A command, a script or a library is missing: ${error}'
  fault: user
  advice: Check the command, and that the image has all that it needs.
  source: bash, dash, Python and ld.so
  example: '/app/run.sh: line 4: torchrun: command not found'

- name: python_exception
  contains:
    - undefined symbol
    - cannot open shared object file
    - "version `GLIBC"
    - "version `CXXABI"
    - cuDNN version incompatibility
    - compiled with different CUDA
    - does not match the version torch was compiled with
    - CUDA_HOME
    - Failed to find C compiler
    - 'Python.h: No such file'
  except: 'libcuda\.so\.1|libnvidia-ml'
  with: ['Error:', 'Exception:']
  summary: 'The image lacks a library, or its libraries were not built for each other: ${error}'
  fault: user
  advice: Build the image's extensions against its own PyTorch and CUDA.
  source: ld.so, and the checks of PyTorch, DeepSpeed and Triton
  example: 'ImportError: flash_attn_2_cuda.so: undefined symbol: _ZN3c104cuda9SetDeviceEi'

- name: memory_corruption
  contains: ['free(): invalid', double free or corruption, 'malloc(): ', corrupted size vs., stack smashing detected]
  kind: vague
  summary: 'Native code in the program corrupted its memory: ${error}'
  fault: user
  advice: Check that its native libraries were built for each other.
  source: The GNU C library's malloc.c
  example: 'free(): invalid pointer'

- name: bad_arguments
  contains: ['error: unrecognized arguments', 'error: the following arguments are required', 'error: argument ']
  summary: 'The program refused its arguments: ${error}'
  fault: user
  advice: Check the container's command.
  source: Python's argparse
  example: 'train.py: error: unrecognized arguments: --local-rank=0'

- name: bad_arguments
  contains: [not enough slots available]
  summary: mpirun was asked for more processes than its hosts have slots
  fault: user
  lasting: true  # Forty lines of help follow it.
  advice: Make -np equal to the number of workers times slotsPerWorker.
  source: Open MPI, help-orte-rmaps-base.txt
  example: There are not enough slots available in the system to satisfy the 16

- name: panic
  contains: ['panic: ', panicked at]
  match: '^(?:panic: |thread .* panicked at )'
  except: '(?i)dial tcp|connection|timeout|i/o|no space'
  summary: 'The program crashed with a panic: ${error}'
  fault: user
  advice: Read the stack trace in its last lines.
  source: The runtimes of Go and Rust
  example: 'panic: runtime error: index out of range [3] with length 3'

- name: python_exception
  contains:
    - Expected all tensors to be on the same device
    - should be the same
    - Torch not compiled with CUDA enabled
    - mismatches the version that was used to compile
    - Error building extension
    - FlashAttention only support
    - not implemented for
    - "Could not run 'aten::"
    - Default process group has not been initialized
    - Error initializing torch.distributed using env://
    - modified by an inplace operation
    - '[Errno 7] Argument list too long'
    - '[Errno 36] File name too long'
    - But your machine only has
  with: ['Error:']
  summary: Python raised ${exception}
  fault: user
  advice: Read the traceback in its last lines.
  source: PyTorch's checks of its arguments, and torch/utils/cpp_extension.py
  example:
    'RuntimeError: Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!'
