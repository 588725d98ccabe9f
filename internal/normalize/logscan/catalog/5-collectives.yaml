# How workers talk to each other: InfiniBand and other fabrics, NCCL, Gloo, PyTorch's store, MPI, JAX and Ray.

- name: fabric_down
  contains: [Got async event, Got non-fatal async event, async fatal event, Got async error event]
  match: '(?i)port error|catastrophic|(device|QP|CQ) fatal|async fatal'
  summary: An InfiniBand or RoCE port of the node failed
  fault: infrastructure
  lasting: true
  advice: &checkFabric Run it again, and have the network cards and links of the nodes checked.
  source: NCCL, transport/net_ib.cc, and ibv_event_type in rdma-core
  example: 'node-1:84:131 [3] transport/net_ib.cc:115 NCCL WARN NET/IB : mlx5_3:1 Got async event : port error'

- name: fabric_error
  contains:
    - Got completion from peer
    - Got completion with error
    - IBV_WC_RETRY_EXC_ERR
    - transport retry counter exceeded
    - Transport retry count exceeded
    - NET/OFI Request
    - Unresponsive receiver
    - Endpoint timeout
  except: but handshake failed
  kind: link
  summary: 'A transfer over the InfiniBand or RDMA network failed: ${error}'
  fault: infrastructure
  advice: *checkFabric
  source: NCCL, transport/net_ib.cc; ibv_wc_status in rdma-core; UCX; aws-ofi-nccl
  example: 'NCCL WARN NET/IB : Got completion from peer 10.0.7.9<4187> with error 12, opcode 0, len 0, vendor err 129'

- name: fabric_error
  contains: [ibv_modify_qp failed, Network is unreachable, No route to host]
  with: [NCCL, gloo]
  kind: link
  summary: 'A worker could not reach another over the network: ${error}'
  advice: Check NCCL_SOCKET_IFNAME, NCCL_IB_HCA and NCCL_IB_GID_INDEX. If they are right, have the network checked.
  source: NCCL, misc/ibvwrap.cc and misc/socket.cc
  example: 'NCCL WARN Call to ibv_modify_qp failed with error Connection timed out'

- name: fabric_setup
  contains:
    - ibv_reg_mr failed
    - ibv_reg_mr_iova2 failed
    - ibv_create_qp failed
    - ibv_create_cq failed
    - ibv_open_device failed
    - nvshmem_init failed
  summary: 'The network between the workers could not be set up: ${error}'
  advice: Check the pod's RDMA devices, its IPC_LOCK capability, and NCCL_SOCKET_IFNAME.
  source: NCCL, misc/ibvwrap.cc, and NVSHMEM
  example: 'NCCL WARN Call to ibv_reg_mr failed with error Cannot allocate memory'

- name: wrong_interface
  contains: [no socket interface found, Unable to find address for]
  summary: 'The network interface that the workers were told to use does not exist in the pod: ${error}'
  fault: user
  advice: Set NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME to one that the pod has, usually eth0.
  source: NCCL, bootstrap.cc, and Gloo, transport/tcp/device.cc
  example: 'NCCL WARN Bootstrap : no socket interface found'

- name: nccl_error
  contains: [Duplicate GPU detected]
  summary: Two workers use the same GPU
  fault: user
  advice: Have each worker select the GPU of its local rank, and start no more workers than the pod has GPUs.
  source: NCCL, init.cc
  example: 'NCCL WARN Duplicate GPU detected : rank 1 and rank 0 both on CUDA device 1a000'

- name: collective_mismatch
  contains:
    - Detected mismatch between collectives
    - DDP expects same model across all ranks
    - Expected to have finished reduction in the prior iteration
    - op.preamble.length <= op.nbytes
    - Message truncated
  summary: 'The workers did not make the same collective calls: ${error}'
  fault: user
  advice: Run it with TORCH_DISTRIBUTED_DEBUG=DETAIL, and look for code that only some ranks run.
  source: PyTorch, ProcessGroupWrapper.cpp and reducer.cpp; Gloo; NCCL
  example: 'RuntimeError: Detected mismatch between collectives on ranks.'

- name: port_in_use
  contains: [Address already in use, EADDRINUSE]
  summary: 'The port that the program listens on is already in use: ${error}'
  advice: Give each job on a host its own port. With hostNetwork, another pod may hold it.
  source: EADDRINUSE
  example: 'torch.distributed.DistNetworkError: The server socket has failed to listen. code: -98, name: EADDRINUSE'

- name: workers_finished
  contains: [Error waiting on exit barrier]
  kind: finished
  summary: Its workers finished while those of other pods were still training
  advice: &sameSteps Make every rank run the same number of steps, and look for a return or a break that only some take.
  source: PyTorch, elastic/agent/server/api.py
  example: 'E0304 10:15:03.321000 7 api.py:1008] Error waiting on exit barrier. Elapsed: 300.1 seconds'

- name: node_died
  contains: [its node has died, node has died, node was preempted, NodeDiedError, node has been marked dead]
  victim: true
  summary: A Ray node that it depended on died
  fault: infrastructure
  advice: Run it again. Set max_failures or max_restarts, so that Ray does so by itself.
  source: Ray, exceptions.py
  example: 'ray.exceptions.NodeDiedError: Task failed due to the node dying.'

- name: nccl_error
  contains: [ncclRemoteError, remote process exited or there was a network error, Connection closed by remote peer]
  victim: true
  summary: &lostPeer 'It lost its connection to another worker: ${error}'
  advice: &findFirst Look at the rank that failed first. If none did, have the network checked.
  source: NCCL, ncclResult_t 6
  example: 'torch.distributed.DistBackendError: NCCL error: remote process exited or there was a network error'

- name: peer_lost
  contains:
    - Connection closed by peer
    - Connection reset by peer
    - Broken pipe
    - Software caused connection abort
    - failed to recv, got 0 bytes
    - Socket closed
    - Connection was likely closed
    - 'EOF: end of file'
    - failed to connect to all addresses
  with: &distributed
    - gloo
    - nccl
    - rccl
    - c10d
    - TCPStore
    - DistNetworkError
    - DistStoreError
    - torch/distributed
    - btl_tcp
    - mca_btl
    - tensorpipe
    - UCX
    - Collective ops
    - '/job:'
    - coordination service
    - LightGBM
    - rabit
    - xgboost/collective
  victim: true
  summary: *lostPeer
  advice: *findFirst
  source: The sockets of Gloo, NCCL, PyTorch's store, Open MPI, TensorFlow, LightGBM and XGBoost
  example:
    'RuntimeError: [../third_party/gloo/gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.7.9]:3154'

- name: peer_lost
  contains:
    - RendezvousConnectionError
    - RendezvousClosedError
    - TCPStore server has shut down too early
    - lost communication with a remote daemon
    - HorovodInternalError
    - Horovod has been shut down
    - another task died
    - stopped sending heartbeats
    - heartbeat timeout
    - 'Error reported from /job:'
    - ActorDiedError
    - RayActorError
    - OwnerDiedError
    - WorkerCrashedError
    - Lost connection to GCS
    - but received errors while waiting for send/recv from rank
    - reachable by EFA device but handshake failed
    - closed by remote host
    - Connection reset by remote peer
    - leader task was preempted
    - Shutdown barrier has failed
    - Polled an error from coordination service
    - another task failed
    - ActorUnavailableError
    - Failed to connect to GCS within
    - coordination service leader was restarted
    - Driver Disassociated
    - disassociated! Shutting down
  victim: true
  summary: 'Another worker that it depended on went away: ${error}'
  advice: *findFirst
  source: PyTorch's rendezvous, Open MPI, Horovod, XLA's coordination service, Ray and Spark
  example: 'horovod.common.exceptions.HorovodInternalError: Horovod has been shut down.'

- name: nccl_timeout
  contains:
    - Watchdog caught collective operation timeout
    - NCCL timeout in
    - NCCL communicator was aborted
    - watchdog got stuck
    - Timeout at NCCL work
    - DeepEP timeout
    - CPU recv timeout
  kind: timeout
  summary: An NCCL operation timed out while it waited for other workers
  advice: &findLate
    Look for a rank that died, hung or was slow. If there is none, check the network with NCCL_DEBUG=INFO.
  source: PyTorch, c10d/ProcessGroupNCCL.cpp
  example: '[E ProcessGroupNCCL.cpp:828] [Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)'

- name: rendezvous_timeout
  contains:
    - waiting for clients
    - Timed out initializing process group
    - RendezvousTimeoutError
    - client socket has timed out
    - client socket has failed to connect
    - connectFullMesh failed
    - Barrier timed out
    - is setting up NCCL communicator and retrieving ncclUniqueId
    - 'DEADLINE_EXCEEDED: Deadline Exceeded'
  except: 'grpc\._channel|google\.api_core|got error: (Connection reset|[Ff]ailed to recv|Broken pipe)'
  kind: timeout
  summary: 'It timed out waiting for the other workers to join: ${error}'
  advice: Check that all the pods started, and that they agree on the world size and on the master's address.
  source: PyTorch, c10d/TCPStore.cpp and c10d/socket.cpp, and XLA's coordination service
  example: 'torch.distributed.DistStoreError: Timed out after 901 seconds waiting for clients. 3/4 clients joined.'

- name: collective_timeout
  contains: [Timed out waiting, Socket Timeout, wait timeout after, failed to pass monitoredBarrier, Connection refused]
  with: *distributed
  kind: timeout
  summary: 'It timed out waiting for another worker: ${error}'
  advice: *findLate
  source: Gloo, transport/tcp/unbound_buffer.cc, and PyTorch, c10d/TCPStore.cpp
  example: 'RuntimeError: [gloo/transport/tcp/unbound_buffer.cc:81] Timed out waiting 1800000ms for recv operation'

- name: nccl_error
  contains: [ncclInvalidUsage, ncclInvalidArgument]
  kind: vague
  summary: 'The program used NCCL in a way that it does not allow: ${error}'
  fault: user
  advice: Run it with NCCL_DEBUG=WARN, which says how.
  source: NCCL, ncclResult_t 4 and 5
  example: 'ncclInvalidUsage: This usually reflects invalid usage of NCCL library.'

- name: nccl_error
  contains: [ncclUnhandledCudaError, unhandled cuda error]
  kind: vague
  summary: 'A CUDA call failed inside NCCL: ${error}'
  advice: Run it with NCCL_DEBUG=WARN, which gives CUDA's own error.
  source: NCCL, ncclResult_t 1
  example: 'RuntimeError: NCCL Error 1: unhandled cuda error'
