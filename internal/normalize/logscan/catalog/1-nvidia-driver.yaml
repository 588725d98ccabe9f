# The NVIDIA driver's Xid messages, which reach a log when a script copies them from dmesg, and NVML's errors.

- name: gpu_xid
  contains: [Xid]
  match: '\bXid(?: \([^)]*\))?:? (79)\b'
  summary: ${gpu} dropped off the node's PCI bus, says Xid $1
  fault: infrastructure
  lasting: true
  advice: &checkGPUs Run it again on another node, and have this node's GPUs checked.
  source: NVIDIA Xid catalog, 79
  example: 'NVRM: Xid (PCI:0000:3b:00): 79, pid=84, GPU has fallen off the bus.'

- name: gpu_xid
  contains: [Xid]
  match: '\bXid(?: \([^)]*\))?:? (48|64|94|95|140|171|172)\b'
  summary: ${gpu} had an uncorrectable ECC error in its memory, says Xid $1
  fault: infrastructure
  lasting: true
  advice: *checkGPUs
  source: NVIDIA Xid catalog, 48, 64, 94, 95, 140, 171 and 172
  example: 'NVRM: Xid (PCI:0000:1a:00): 95, pid=84, Uncontained: FBHUB. RST: Yes, D-RST: No'

- name: gpu_xid
  contains: [Xid]
  match: '\bXid(?: \([^)]*\))?:? (74|136|14[4-9]|150|155)\b'
  summary: ${gpu} had an NVLink error, says Xid $1
  fault: infrastructure
  lasting: true
  advice: *checkGPUs
  source: NVIDIA Xid catalog, 74, 136, 144 to 150, and 155
  example: 'NVRM: Xid (PCI:0000:1a:00): 74, pid=84, NVLink: fatal error detected on link 6'

- name: gpu_xid
  contains: [Xid]
  match: '\bXid(?: \([^)]*\))?:? (46|54|61|62|109|110|119|120|143|154|156|158)\b'
  summary: ${gpu} or its firmware stopped working, and needs a reset, says Xid $1
  fault: infrastructure
  lasting: true
  advice: *checkGPUs
  source: NVIDIA Xid catalog, 46, 54, 61, 62, 109, 110, 119, 120, 143, 154, 156 and 158
  example: 'NVRM: Xid (PCI:0000:1a:00): 119, pid=84, Timeout after 6s of waiting for RPC response from GPU0 GSP!'

- name: gpu_xid
  contains: [SXid]
  match: 'SXid(?: \([^)]*\))?:? (\d+), Fatal'
  summary: An NVSwitch had a fatal error, says SXid $1
  fault: infrastructure
  lasting: true
  advice: *checkGPUs
  source: NVIDIA Fabric Manager user guide, NVSwitch errors
  example: 'nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30 LTSSM Fault Up'

- name: gpu_xid_application
  contains: [Xid]
  match: '\bXid(?: \([^)]*\))?:? (13|31|43|68|69)\b'
  kind: vague
  summary: The GPU driver reported Xid $1, which is usually a fault in the program
  advice: Run it with compute-sanitizer. If it fails only on this node, have the node checked.
  source: NVIDIA Xid catalog, and the Xids that NVIDIA's device plugin takes for application errors
  example: 'NVRM: Xid (PCI:0000:1a:00): 13, pid=84, Graphics SM Warp Exception on (GPC 7, TPC 1, SM 0)'

- name: gpu_xid
  contains: [Xid]
  match: '\bXid(?: \([^)]*\))?:? (\d+)\b'
  except: 'Xid(?: \([^)]*\))?:? (45|63|92)\b'
  kind: vague
  summary: The GPU driver reported Xid $1
  advice: Look the number up in NVIDIA's Xid catalog. If it fails only on this node, have the node checked.
  source: NVIDIA Xid catalog
  example: 'NVRM: Xid (PCI:0000:1a:00): 32, pid=84, Channel ID 00000008 intr 00008000'

- name: gpu_lost
  contains:
    - fallen off the bus
    - GPU is lost
    - NVMLError_GpuIsLost
    - Unable to determine the device handle for GPU
    - RmInitAdapter failed
  summary: '${gpu} dropped off the node: ${error}'
  fault: infrastructure
  lasting: true
  advice: *checkGPUs
  source: NVML's return code 15, and the kernel module's messages
  example:
    'Unable to determine the device handle for GPU 0000:3B:00.0: GPU is lost.  Reboot the system to recover this GPU'

- name: gpu_needs_reset
  contains:
    - GPU requires reset
    - GPU Reset Required
    - NV_ERR_RESET_REQUIRED
    - NVML_ERROR_RESET_REQUIRED
    - NV_ERR_GPU_IN_FULLCHIP_RESET
    - GPU must be reset
    - row remapping failure
  summary: ${gpu} is in a bad state, and needs a reset
  fault: infrastructure
  lasting: true
  advice: *checkGPUs
  source: NVML's return code 16, the kernel module's nvstatuscodes.h, and nvidia-smi
  example: 'NVRM: nvCheckOkFailedNoLog: Check failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)'

- name: gpu_fabric_not_ready
  contains: [Fabric Manager or NVSwitches, Failed to bind NVLink SHARP, fabric manager is not running]
  summary: 'The node''s NVLink fabric, its NVSwitches or their fabric manager, does not work: ${error}'
  fault: infrastructure
  lasting: true
  advice: Run it again on another node, and have nvidia-fabricmanager checked on this one.
  source: NCCL, transport/nvls.cc
  example: 'NCCL WARN Failed to bind NVLink SHARP (NVLS) Multicast memory of size 2097152'

- name: hardware_error
  contains: ['mce: [Hardware Error]', Hardware memory corruption, 'PCIe Bus Error: severity=Uncorrect']
  summary: 'The node''s kernel reported a hardware error: ${error}'
  fault: infrastructure
  lasting: true
  advice: Run it again on another node, and have this one checked.
  source: Linux, arch/x86/kernel/cpu/mce, mm/memory-failure.c and drivers/pci/pcie/aer.c
  example: 'MCE: Killing python3:84 due to hardware memory corruption fault at 7f1020000000'

- name: gpu_driver_mismatch
  contains: [Driver/library version mismatch, NVML_ERROR_LIB_RM_VERSION_MISMATCH, NVMLError_LibRmVersionMismatch]
  summary: The node's NVIDIA driver does not match its libraries, as after an update with no reboot
  fault: infrastructure
  lasting: true
  advice: Run it again on another node, and have this one rebooted.
  source: NVML's return code 18
  example: 'pynvml.NVMLError_LibRmVersionMismatch: RM has detected an NVML/RM version mismatch.'

- name: gpu_access_lost
  contains: ['Failed to initialize NVML: Unknown Error', 'nvmlInit_v2() failed: Unknown Error']
  summary: The container lost its access to the node's GPUs (NVML cannot be initialized)
  fault: infrastructure
  lasting: true
  advice: Run it again. Have the node's container toolkit checked, since a reload of systemd can cause this.
  source: NVIDIA Container Toolkit, troubleshooting guide
  example: 'Failed to initialize NVML: Unknown Error'

- name: gpu_driver_down
  contains: [communicate with the NVIDIA driver, NVML_ERROR_DRIVER_NOT_LOADED, Driver Not Loaded]
  summary: The NVIDIA driver is not loaded on the node, or the pod was given no GPU
  advice: Check that the pod asks for a GPU. If it does, have the node checked.
  source: nvidia-smi, and NVML's return code 9
  example: NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.
