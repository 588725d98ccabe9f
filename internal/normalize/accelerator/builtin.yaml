# Which extended resources and DRA drivers are accelerators, and how much of a physical device
# each unit is. docs/accelerators.md explains the keys. The first entry that matches a name holds.
#
# NVIDIA's MIG profiles and the label RESOURCE.replicas need no key: share.go reads them for every entry.

# NVIDIA, with HAMi's shares and GKE's time-sharing.
- resources: [nvidia.com/gpu]
  percent: [nvidia.com/gpucores]
  replicasLabel: cloud.google.com/gke-max-shared-clients-per-gpu
- resources: [nvidia.com/gpu.shared, nvidia.com/mig-*]
- drivers: [gpu.nvidia.com]
  countLabel: nvidia.com/gpu.count

# These are known not to be accelerators, so the watcher does not ask about them.
- ignore: true
  resources:
    # Kubernetes itself, network plugins and generic device plugins.
    - kubernetes.io/*
    - '*.kubernetes.io/*'
    - '*.k8s.io/*'
    - '*.cncf.io/*'
    - '*networking*/*'
    - vpc.amazonaws.com/*
    - '*.kubevirt.io/*'
    - smarter-devices/*
    - '*/fuse'
    - '*/kvm'
    - '*/tun'
    # Network devices.
    - rdma/*
    - '*/*rdma*'
    - '*/*roce'
    - '*/roce*'
    - '*/*hca*'
    - '*/*sriov*'
    - '*/*infiniband*'
    - '*/*mlnx*'
    - '*/hostdev*'
    - '*/*netdevice*'
    - '*/ib'
    - '*/eni'
    # Intel's enclaves, and its devices for cryptography, compression and queues.
    - sgx.intel.com/*
    - qat.intel.com/*
    - dsa.intel.com/*
    - iaa.intel.com/*
    - dlb.intel.com/*
    # What a pod asks for beside the device itself.
    - nvidia.com/gpumem*
    - nvidia.com/priority
    - gpu.intel.com/*_monitoring
    - gpu.intel.com/memory.max
    - gpu.intel.com/millicores
    - gpu.intel.com/tiles
    - hygon.com/?cumem
    - huawei.com/*-core
    - '*/*-memory'
    - '*/*vmemory'
    - '*/*.vmem'
    # Koordinator's reclaimed CPUs.
    - koordinator.sh/*-cpu
  drivers: [compute-domain.nvidia.com, dra.net, dra.cpu, dra.memory, '*networking*', '*sriov*', '*rdma*']

# NVIDIA's GPUs under a product's name, as the device plugin can rename them and KubeVirt does.
- resources:
    - nvidia.com/[abhklmptv][1-9]*
    - nvidia.com/g[abhpv][0-9]*
    - nvidia.com/ad[0-9]*
    - nvidia.com/tu[0-9]*
    - nvidia.com/nvidia*
    - nvidia.com/tesla*
    - nvidia.com/geforce*
    - nvidia.com/quadro*
    - nvidia.com/rtx*
    - nvidia.com/grid*
    - nvidia.com/gpu-*
    - nvidia.com/[ipv]gpu

# Koordinator counts hundredths of the devices that a vendor's plugin also lists. A pod's
# share is its compute, or else its memory.
- resources: [koordinator.sh/gpu-core]
  unitsPerDevice: 100
  sameAs: [nvidia.com/gpu, amd.com/gpu, hygon.com/dcu, huawei.com/Ascend*, metax-tech.com/*]
  modelLabels: &koordinatorModels [nvidia.com/gpu.product, amd.com/gpu.product-name]
- resources: [koordinator.sh/gpu]
  unitsPerDevice: 100
  sameAs: [nvidia.com/gpu, amd.com/gpu, koordinator.sh/gpu-core]
  modelLabels: *koordinatorModels
- resources: [koordinator.sh/gpu-memory-ratio]
  unitsPerDevice: 100
  sameAs: [nvidia.com/gpu, amd.com/gpu, koordinator.sh/gpu-core, koordinator.sh/gpu]
  modelLabels: *koordinatorModels
- resources: [koordinator.sh/gpu.shared]
  unitsPerDevice: 1
  sameAs: [nvidia.com/gpu, koordinator.sh/gpu-core, koordinator.sh/gpu, koordinator.sh/gpu-memory-ratio]
  modelLabels: *koordinatorModels

# Other schedulers that share devices.
- resources: [volcano.sh/vgpu-number, volcano.sh/gpu-number]
  percent: [volcano.sh/vgpu-cores]
  modelLabels: [nvidia.com/gpu.product]
- resources: [aliyun.com/gpu-count]
- resources: [aliyun.com/gpu-core.percentage]
  unitsPerDevice: 100
  sameAs: [aliyun.com/gpu-count]
- resources: [tencent.com/vcuda-core, tke.cloud.tencent.com/qgpu-core, koordinator.sh/fpga]
  unitsPerDevice: 100

# AWS lists the same Neuron hardware as devices, under two names, and as their cores.
- resources: [aws.amazon.com/neuron]
  drivers: [neuron.aws.com]
  modelLabels: &neuronModels [karpenter.k8s.aws/instance-accelerator-name, eks.amazonaws.com/instance-accelerator-name]
- resources: [aws.amazon.com/neurondevice]
  sameAs: [aws.amazon.com/neuron]
  modelLabels: *neuronModels
- resources: [aws.amazon.com/neuroncore]
  sameAs: [aws.amazon.com/neuron, aws.amazon.com/neurondevice]
  modelLabels: *neuronModels

# AMD's compute partitions.
- {resources: [amd.com/spx_*]}
- {resources: [amd.com/dpx_*], unitsPerDevice: 2}
- {resources: [amd.com/qpx_*], unitsPerDevice: 4}
- {resources: [amd.com/cpx_*], unitsPerDevice: 8}

# Other vendors whose devices HAMi shares.
- resources: [cambricon.com/vmlu, cambricon.com/mlu]
  percent: [cambricon.com/mlu.smlu.vcore]
- resources: [hygon.com/dcunum, hygon.com/hcunum]
  percent: [hygon.com/dcucores, hygon.com/hcucores]
- resources: [metax-tech.com/sgpu]
  percent: [metax-tech.com/vcore, koordinator.sh/gpu-core]
- resources: [huawei.com/Ascend*]
  percent: [huawei.com/Ascend*-core]
- resources: [iluvatar.ai/*vgpu]
  percent: [iluvatar.ai/*core]
- resources: [enflame.com/vgcu]
  percent: [enflame.com/vgcu-percentage]

# One unit of each of these is a device.
- resources: [gpu.intel.com/i915, gpu.intel.com/xe]
  drivers: [gpu.intel.com]
  modelLabels: [gpu.intel.com/product]
- resources:
    - '*/gpu'
    - '*/vgpu'
    - '*/npu'
    - '*/tpu'
    - '*/ipu'
    - '*/xpu'
    - '*/ppu'
    - '*/fpga*'
    - amd.com/ama_*
    - amd.com/xilinx_*
    - axelera.ai/*
    - baidu.com/*_cgpu
    - birentech.com/*gpu
    - cambricon.com/mlu[0-9]*
    - cloud-tpus.google.com/*
    - coral.ai/*
    - enflame.com/*gcu
    - fpga.intel.com/*
    - furiosa.ai/*
    - '*.furiosa.ai/*'
    - groq.com/*
    - habana.ai/*
    - hailo.ai/*
    - hygon.com/dcu
    - hygon.com/dcu-*
    - hygon.com/hcu
    - ibm.com/aiu_*
    - ibm.com/spyre_*
    - intel.com/gaudi
    - kunlunxin.com/vxpu
    - microsoft.com/directx
    - nec.com/ve
    - npu.intel.com/accel
    - qualcomm.com/qaic*
    - rebellions.ai/*
    - sambanova.ai/*
    - sophgo.com/*
    - tenstorrent.com/*
    - vastaitech.com/va
    - vpu.intel.com/*
    - xilinx.com/*
  drivers: [gpu.*, npu.*, tpu.*, gaudi.intel.com]
