# CUDA's errors, by their message and by their names in the runtime and the driver. HIP uses the same messages.

- name: gpu_ecc
  contains:
    - uncorrectable ECC error
    - cudaErrorECCUncorrectable
    - CUDA_ERROR_ECC_UNCORRECTABLE
    - hipErrorECCNotCorrectable
    - double bit ECC error
  except: '(?i)\b(no|0|zero) (uncorrectable|double)|errors?\W+(0|none)\b'
  summary: ${gpu} had an uncorrectable ECC error
  fault: infrastructure
  lasting: true
  advice: &checkGPUs Run it again on another node, and have this node's GPUs checked.
  source: CUDA error 214
  example: 'RuntimeError: CUDA error: uncorrectable ECC error encountered'

- name: gpu_ecc
  contains: [uncorrectable NVLink error, cudaErrorNvlinkUncorrectable, CUDA_ERROR_NVLINK_UNCORRECTABLE]
  summary: ${gpu} had an uncorrectable NVLink error
  fault: infrastructure
  lasting: true
  advice: *checkGPUs
  source: CUDA error 220
  example: "NCCL WARN Cuda failure 'uncorrectable NVLink error detected during the execution'"

- name: gpu_contained_error
  contains: [peer GPU memory over nvlink, cudaErrorContained, CUDA_ERROR_CONTAINED]
  summary: ${gpu} had a hardware error, or lost a peer's memory over NVLink
  fault: infrastructure
  lasting: true
  advice: *checkGPUs
  source: CUDA error 226
  example: 'RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error'

- name: gpu_fabric_not_ready
  contains: [system not yet initialized, cudaErrorSystemNotReady, CUDA_ERROR_SYSTEM_NOT_READY]
  summary: The node's GPUs are not ready, as when its fabric manager is not running (CUDA error 802)
  fault: infrastructure
  lasting: true
  advice: Run it again on another node, and have nvidia-fabricmanager checked on this one.
  source: CUDA error 802
  example: 'RuntimeError: cudaGetDeviceCount() failed. Error 802: system not yet initialized'

- name: gpu_held
  contains: [CUDA out of memory, HIP out of memory]
  # The program holds less than 1 GiB of a GPU that is full, and asked for less than 10 GiB.
  match:
    'allocate (\d\.\d+ GiB|[\d.]+ [KM]iB).*(memory [\d.]+ (bytes|[KM]iB) is|; [\d.]+ (bytes|[KM]iB) already) allocated'
  summary: ${gpu} had no free memory, though this process held little of it
  advice:
    Look for another process on that GPU, such as a second worker of this job or one that an earlier pod left behind.
  source: PyTorch, c10/cuda/CUDACachingAllocator.cpp
  example: >-
    RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 2; 39.59 GiB total capacity;
    12.50 MiB already allocated; 3.19 MiB free)

- name: cuda_oom
  contains: [HIP out of memory, 'HIP error: out of memory', hipErrorOutOfMemory]
  summary: ${gpu} ran out of memory
  fault: user
  advice: &useLess Lower the batch size or sequence length, checkpoint activations, or shard the model over more GPUs.
  source: HIP error 2
  example: 'torch.OutOfMemoryError: HIP out of memory. Tried to allocate 12.00 GiB.'

- name: cuda_oom
  contains:
    - CUDA out of memory
    - 'CUDA error: out of memory'
    - "Cuda failure 'out of memory'"
    - "Cuda failure 2 'out of memory'"
    - 'cudaMalloc failed: out of memory'
    - CUDA_ERROR_OUT_OF_MEMORY
    - cudaErrorMemoryAllocation
    - CUBLAS_STATUS_ALLOC_FAILED
    - CUDNN_STATUS_ALLOC_FAILED
    - Failed to CUDA calloc
    - OOM when allocating tensor
    - cupy.cuda.memory.OutOfMemoryError
  summary: CUDA ran out of memory
  fault: user
  advice: *useLess
  source: CUDA error 2, and the statuses of cuBLAS, cuDNN and TensorFlow
  example: 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 GiB'

- name: cuda_oom
  contains: [No available memory for the cache blocks, is larger than the available KV cache, can be stored in KV cache]
  summary: The model leaves too little GPU memory for its KV cache
  fault: user
  advice: Lower max_model_len, raise gpu_memory_utilization, or shard the model over more GPUs.
  source: vLLM, v1/core/kv_cache_utils.py
  example: 'ValueError: No available memory for the cache blocks.'

- name: gpu_held
  contains: [is less than desired GPU memory utilization]
  summary: ${gpu} had too little free memory when the program started
  advice: Lower gpu_memory_utilization, or look for another process on that GPU.
  source: vLLM, v1/worker/gpu_worker.py
  example: 'ValueError: Free memory on device (3.1/79.2 GiB) on startup is less than desired GPU memory utilization'

- name: cuda_assert
  contains: [device-side assert triggered, cudaErrorAssert, CUDA_ERROR_ASSERT]
  summary: A GPU kernel failed a device-side assertion, as for an index or a label that is out of range
  fault: user
  advice: Run it with CUDA_LAUNCH_BLOCKING=1 to find the operation, and check the indices that it is given.
  source: CUDA error 710
  example: 'RuntimeError: CUDA error: device-side assert triggered'

- name: cuda_assert
  contains: ['] Assertion `']
  match: 'block: \[[\d,]+\], thread: '
  summary: A GPU kernel failed a device-side assertion, as for an index or a label that is out of range
  fault: user
  advice: Run it with CUDA_LAUNCH_BLOCKING=1 to find the operation, and check the indices that it is given.
  source: CUDA C++ Programming Guide, "Assertion"
  example: 'Loss.cu:250: nll_loss_forward: block: [0,0,0], thread: [4,0,0] Assertion `t >= 0 && t < n_classes` failed.'

- name: cuda_wrong_build
  contains:
    - no kernel image is available
    - CUDA_ERROR_NO_BINARY_FOR_GPU
    - hipErrorNoBinaryForGpu
    - invalid device function
    - device kernel image is invalid
    - PTX JIT compilation failed
  summary: 'The program was not built for this model of GPU: ${error}'
  fault: user
  advice: Use a build that supports this GPU's architecture, or select nodes with another model.
  source: CUDA errors 98, 200, 209 and 218
  example: 'RuntimeError: CUDA error: no kernel image is available for execution on the device'

- name: wrong_result
  contains: [Possible transient error!!, Possible persistent error!!, silent data corruption]
  with: [rerun, detected]
  summary: 'A GPU computed a wrong result: ${error}'
  fault: infrastructure
  advice: *checkGPUs
  source: Megatron-LM, core/rerun_state_machine.py
  example: 'ERROR:megatron.core.rerun_state_machine:Rank 6: Second rerun: Possible persistent error!!'

- name: nan_result
  contains: [found NaN in local, found Inf in local]
  kind: vague
  summary: 'One worker computed NaN or Inf, which the data, the model or its GPU can cause: ${error}'
  advice: Resume from the last checkpoint on other nodes. If it happens at the same step again, it is not the GPU.
  source: Megatron-LM, core/distributed/param_and_grad_buffer.py
  example: 'RuntimeError: Rank 6, node gpu-7, device 5: Unexpected result nan (found NaN in local grad norm)'

- name: cuda_wrong_device
  contains: [invalid device ordinal, CUDA_ERROR_INVALID_DEVICE]
  summary: The program asked for a GPU that its container does not have (invalid device ordinal)
  fault: user
  advice: Start no more workers in a pod than the pod has GPUs.
  source: CUDA error 101
  example: 'RuntimeError: CUDA error: invalid device ordinal'

- name: cuda_bad_launch
  contains:
    - invalid configuration argument
    - too many resources requested for launch
    - operation not permitted when stream is capturing
    - Cannot re-initialize CUDA in forked subprocess
    - 'out of resource: shared memory'
    - CUBLAS_STATUS_INVALID_VALUE
    - CUBLAS_STATUS_NOT_SUPPORTED
    - CUDNN_STATUS_BAD_PARAM
    - CUDNN_STATUS_NOT_SUPPORTED
  summary: 'The program used CUDA in a way that it does not allow: ${error}'
  fault: user
  advice: Run it with CUDA_LAUNCH_BLOCKING=1 to find the operation, and check its shapes and types.
  source: CUDA errors 9, 701 and 900, the statuses of cuBLAS and cuDNN, and Triton
  example: 'RuntimeError: CUDA error: invalid configuration argument'

- name: gpu_driver_too_old
  contains:
    - driver on your system is too old
    - driver version is insufficient for CUDA runtime
    - cudaErrorInsufficientDriver
    - compiled with an unsupported toolchain
    - CUDA_ERROR_UNSUPPORTED_PTX_VERSION
    - unsupported display driver / cuda driver combination
    - CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
    - forward compatibility was attempted on non supported HW
  summary: 'The image''s CUDA and the node''s driver do not fit together: ${error}'
  lasting: true
  advice: Use an image with an older CUDA, or have the node's driver updated.
  source: CUDA errors 35, 222, 803 and 804
  example: 'RuntimeError: CUDA error: CUDA driver version is insufficient for CUDA runtime version'

- name: gpu_busy
  contains: [busy or unavailable, cudaErrorDevicesUnavailable, CUDA_ERROR_DEVICE_UNAVAILABLE]
  kind: vague
  summary: ${gpu} is busy or unavailable
  advice: Check that no two workers use one GPU. If it fails only on this node, have the node checked.
  source: CUDA error 46
  example: 'RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable'

- name: no_gpu
  contains:
    - Found no NVIDIA driver
    - no CUDA-capable device is detected
    - no ROCm-capable device is detected
    - CUDA_ERROR_NO_DEVICE
    - No CUDA GPUs are available
    - No HIP GPUs are available
    - no GPUs found
    - CUDA is not available
    - torch.cuda.is_available() is False
    - 'libcuda.so.1: cannot open shared object'
    - 'libnvidia-ml.so.1: cannot open shared object'
    - No devices were found
    - Failed to infer device type
  kind: vague
  summary: 'The program found no GPU, or no driver: ${error}'
  advice: Check that the pod asks for a GPU. If it does, have the node checked.
  source: CUDA error 100, and PyTorch, torch/cuda/__init__.py
  example: 'RuntimeError: No CUDA GPUs are available'

- name: cuda_error
  contains: ['CUDA initialization:', "Can't initialize NVML"]
  kind: vague
  summary: 'CUDA could not be initialized on the GPU: ${error}'
  lasting: true
  advice: Check that the pod asks for a GPU. If it does, have the node checked.
  source: PyTorch, c10/cuda/CUDAFunctions.cpp
  example: 'torch/cuda/__init__.py:129: UserWarning: CUDA initialization: Unexpected error from cudaGetDeviceCount()'

- name: cuda_illegal_access
  contains: [illegal memory access, cudaErrorIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, misaligned address]
  kind: vague
  summary: A GPU kernel made an illegal memory access
  fault: user
  advice: &sanitize Run it with compute-sanitizer. If it fails only on this node, have the node checked.
  source: CUDA errors 700 and 716
  example: 'RuntimeError: CUDA error: an illegal memory access was encountered'

- name: cuda_error
  contains:
    - unspecified launch failure
    - CUDA_ERROR_LAUNCH_FAILED
    - cudaErrorLaunchFailure
    - launch timed out and was terminated
    - an illegal instruction was encountered
    - hardware stack error
    - invalid program counter
    - CUDA unknown error
    - CUDA_ERROR_
    - 'CUDA error:'
    - 'HIP error:'
    - Cuda failure
    - CUDA driver initialization failed
    - unable to find an engine to execute
    - NVML_SUCCESS ==
    - NVMLError
    - CUBLAS_STATUS_
    - CUDNN_STATUS_
    - CUFFT_INTERNAL_ERROR
    - CUSOLVER_STATUS_
  kind: vague
  summary: 'A GPU operation failed, which either the program or the GPU can cause: ${error}'
  advice: *sanitize
  source: CUDA errors 3, 702, 714, 715, 718, 719 and 999, and the statuses of CUDA's libraries
  example: 'RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling cublasGemmEx'
