# AMD's GPUs, Google's TPUs and XLA, and AWS Neuron.

- name: gpu_ecc
  contains: [uncorrectable hardware error, uncorrectable error detected, 'Reason: ECC']
  with: [amdgpu, HW Exception]
  summary: An AMD GPU had an uncorrectable hardware error
  fault: infrastructure
  lasting: true
  advice: &checkDevices Run it again on another node, and have this node's devices checked.
  source: Linux, drivers/gpu/drm/amd/amdgpu/amdgpu_ras.c, and ROCr's runtime.cpp
  example: 'amdgpu 0000:c1:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block'

- name: rocm_gpu_hang
  contains: [HW Exception by GPU, 'amdgpu: GPU reset begin']
  summary: An AMD GPU hung or was reset
  advice: &whichSide If it fails only on this node, have the node checked. Otherwise look for the kernel that causes it.
  source: ROCr, core/runtime/runtime.cpp
  example: 'HW Exception by GPU node-4 (Agent handle: 0x55d1c0a41000) reason :GPU Hang'

- name: rocm_memory_fault
  contains: [Memory access fault by GPU, HSA_STATUS_ERROR_MEMORY]
  summary: An AMD GPU had a memory access fault
  advice: *whichSide
  source: ROCr, core/runtime/runtime.cpp
  example: 'Memory access fault by GPU node-2 (Agent handle: 0x55d1) on address 0x7f10. Reason: Page not present.'

- name: rocm_error
  contains: [HSA_STATUS_ERROR, rocblas_status_internal_error, miopenStatusInternalError, miopenStatusUnknownError]
  kind: vague
  summary: 'An operation on an AMD GPU failed: ${error}'
  advice: *whichSide
  source: ROCr's hsa_status_t, and the statuses of rocBLAS and MIOpen
  example: 'Callback: Queue 0x7f10 aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES'

- name: cuda_oom
  contains:
    - 'RESOURCE_EXHAUSTED: Out of memory'
    - Ran out of memory in memory space
    - Error allocating device buffer
    - Attempting to reserve
    - Attempting to allocate
  with: [RESOURCE_EXHAUSTED, memory space]
  summary: The accelerator ran out of memory
  fault: user
  advice: Lower the batch size or sequence length, rematerialize activations, or shard the model over more devices.
  source: OpenXLA's error codes E0100 and E1000
  example: 'jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Ran out of memory in memory space hbm. Used 33.1G of 30.7G'

- name: tpu_in_use
  contains: [TPU is already in use by, libtpu_lockfile]
  summary: Another process in the pod is using the TPU
  fault: user
  advice: Start one process for each host, and do not initialize JAX before forking.
  source: libtpu, as quoted in Cloud TPU's troubleshooting guide for JAX
  example:
    "RuntimeError: Unable to initialize backend 'tpu': ABORTED: The TPU is already in use by process with pid 81."

- name: tpu_busy
  contains: [/dev/vfio, /dev/accel]
  with: [Device or resource busy]
  summary: The node's TPU is busy, as when an earlier pod has not released it
  fault: infrastructure
  advice: *checkDevices
  source: libtpu, as quoted in Cloud TPU's troubleshooting guide
  example: 'RuntimeError: TPU initialization failed: open(/dev/accel0): Device or resource busy'

- name: tpu_hardware
  contains: [ICI link, uncorrectable HBM, HBM uncorrectable, SLICE_FAILURE_CHIP_DRIVER_ERROR]
  match: '(?i)fail|down|error|fatal'
  summary: 'A TPU chip or one of its links failed: ${error}'
  fault: infrastructure
  lasting: true
  advice: Run it again on another slice, and report this one.
  source: libtpu's slice failures, as quoted in public reports
  example: 'F0304 10:15:01.175587 212 tpu_driver.cc:77] Terminating: ICI link 3 is down'

- name: tpu_error
  contains: [TPU initialization failed, "initialize backend 'tpu'", Core halted unexpectedly, SLICE_FAILURE]
  kind: vague
  summary: 'The TPU failed, or could not be set up: ${error}'
  advice: Check the topology that the pods ask for. If it fails only on this slice, report the slice.
  source: JAX, xla_bridge.py, and OpenXLA's error code E0200
  example: 'jax.errors.JaxRuntimeError: INTERNAL: Core halted unexpectedly: an assertion failed in the program'

- name: neuron_hardware
  contains: [NRT_EXEC_HW_ERR, NRT_HW_ERROR]
  summary: A Neuron device had a hardware error
  fault: infrastructure
  lasting: true
  advice: *checkDevices
  source: AWS Neuron, nrt_status.h
  example: 'RuntimeError: nrt_execute failed with status NRT_EXEC_HW_ERR_HBM_UE'

- name: neuron_busy
  contains: [NeuronCore(s) not available]
  summary: The Neuron cores that the program asked for are not available
  advice: Check that the pod asks for as many cores as its workers use.
  source: AWS Neuron, runtime troubleshooting guide
  example: 'ERROR NRT:nrt_allocate_neuron_cores NeuronCore(s) not available - Requested:16 Available:0'
