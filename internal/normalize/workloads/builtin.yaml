# How to read the status of custom workloads. Users add entries of the same form
# under the setting "workloads", and theirs are tried first.
#
#   kinds     the kinds that the entry is for, written Kind.group
#   states    tried in order; the first that matches gives the phase ("is"). If none
#             does, the task's state is worked out from its pods
#     condition  the type of a condition in status.conditions that must be true
#     when       paths, each with a regular expression that its value must match
#   reason, message, time
#             the paths of an outcome's details, where no condition gives them
#   replicas  the pods wanted: for each value at "each", the product of the "count" paths
#   retries   "always", or the path of a number that is above 0 if failed pods are replaced
#   retriesWhen
#             other specs under which they are: a "when" as above, and optionally the
#             lowest exit code that is retried ("fromExitCode"). The first match counts
#   restartLimit
#             the path of the number of container restarts at which the owner gives up
#
# In a path, * stands for any characters of a key, or for every item of a list.

- kinds: [PyTorchJob.kubeflow.org, TFJob.kubeflow.org, XGBoostJob.kubeflow.org, PaddleJob.kubeflow.org,
          JAXJob.kubeflow.org, MXJob.kubeflow.org, MPIJob.kubeflow.org]
  states:
    - {is: failed, condition: Failed}
    - {is: succeeded, condition: Succeeded}
    - {is: suspended, condition: Suspended}
    - {is: suspended, when: {spec.runPolicy.suspend: "^true$"}}
    - {is: active, when: {status.conditions.*.type: "^(Created|Running|Restarting|Suspended)$"}}
  replicas: [{each: spec.*ReplicaSpecs.*, count: [replicas]}]
  retries: spec.runPolicy.backoffLimit
  retriesWhen:
    - {when: {spec.*ReplicaSpecs.*.restartPolicy: ^(OnFailure|Always)$}}
    - {when: {spec.*ReplicaSpecs.*.restartPolicy: ^ExitCode$}, fromExitCode: 128}
  restartLimit: spec.runPolicy.backoffLimit

- kinds: [TrainJob.trainer.kubeflow.org]
  states:
    - {is: failed, condition: Failed}
    - {is: succeeded, condition: Complete}
    - {is: suspended, when: {spec.suspend: "^true$"}}
    - {is: suspended, condition: Suspended}
    - {is: active, when: {status.conditions.*.type: .}}
    - {is: active, when: {status.jobsStatus.*.name: .}}
  replicas: [{each: spec.trainer, count: [numNodes]}]

- kinds: [JobSet.jobset.x-k8s.io]
  states:
    - {is: failed, condition: Failed}
    - {is: failed, when: {status.terminalState: ^Failed$}}
    - {is: succeeded, condition: Completed}
    - {is: succeeded, when: {status.terminalState: ^Completed$}}
    - {is: suspended, when: {spec.suspend: "^true$"}}
    - {is: suspended, condition: Suspended}
    - {is: active, when: {status.restarts: '^\d+$'}}
    - {is: active, when: {status.replicatedJobsStatus.*.name: .}}
  replicas: [{each: spec.replicatedJobs.*, count: [replicas, template.spec.parallelism]}]
  retries: spec.failurePolicy.maxRestarts
  retriesWhen:
    - {when: {spec.failurePolicy.rules.*.action: IgnoreMaxRestarts$}}

- kinds: [Job.batch.volcano.sh]
  states:
    - {is: failed, when: {status.state.phase: ^Failed$}}
    - {is: succeeded, when: {status.state.phase: ^Completed$}}
    # A job is Terminated both when a person stops it and when a policy reacts to a
    # failed pod. orFailed tells the two apart by whether a pod has failed.
    - {is: stopped, orFailed: true, when: {status.state.phase: ^Terminated$}}
    - {is: suspended, when: {status.state.phase: ^Aborted$}}
    - {is: active, when: {status.state.phase: ^(Pending|Inqueue|Running|Restarting|Completing|Aborting|Terminating)$}}
  reason: status.state.reason
  message: status.state.message
  time: status.state.lastTransitionTime
  replicas: [{each: spec.tasks.*, count: [replicas]}]
  retriesWhen:
    - {when: {spec.policies.*.action: ^Restart}}
    - {when: {spec.tasks.*.policies.*.action: ^Restart}}

- kinds: [RayJob.ray.io]
  states:
    - {is: failed, when: {status.jobDeploymentStatus: ^(Failed|ValidationFailed)$}}
    - {is: failed, when: {status.jobDeploymentStatus: ^Complete$, status.jobStatus: ^FAILED$}}
    - {is: stopped, when: {status.jobDeploymentStatus: ^Complete$, status.jobStatus: ^STOPPED$}}
    - {is: succeeded, when: {status.jobDeploymentStatus: ^Complete$}}
    - {is: suspended, when: {status.jobDeploymentStatus: ^Suspend(ed|ing)$}}
    - {is: active, when: {status.jobDeploymentStatus: ^(Initializing|Running|Retrying|Waiting)$}}
  reason: status.reason
  message: status.message
  time: status.endTime
  replicas:
    - {each: spec.rayClusterSpec.headGroupSpec}
    - {each: spec.rayClusterSpec.workerGroupSpecs.*, count: [replicas]}
  retries: always

# A RayCluster that no RayJob owns never ends by itself.
- kinds: [RayCluster.ray.io]
  states:
    - {is: suspended, when: {spec.suspend: "^true$"}}
    - {is: active, when: {metadata.name: .}}
  replicas:
    - {each: spec.headGroupSpec}
    - {each: spec.workerGroupSpecs.*, count: [replicas]}
  retries: always

- kinds: [SparkApplication.sparkoperator.k8s.io]
  states:
    - {is: failed, when: {status.applicationState.state: ^FAILED$}}
    - {is: succeeded, when: {status.applicationState.state: ^COMPLETED$}}
    - {is: suspended, when: {status.applicationState.state: ^SUSPEND(ED|ING)$}}
    - is: active
      when:
        status.applicationState.state:
          '^(|SUBMITTED|RUNNING|SUBMISSION_FAILED|FAILING|SUCCEEDING|PENDING_RERUN|INVALIDATING|RESUMING|UNKNOWN)$'
  message: status.applicationState.errorMessage
  time: status.terminationTime
  replicas: [{each: spec.driver}, {each: spec.executor, count: [instances]}]
  retries: always

- kinds: [Workflow.argoproj.io]
  states:
    - {is: stopped, when: {status.phase: ^Failed$, status.message: ^Stopped with strategy}}
    - {is: failed, when: {status.phase: ^(Failed|Error)$}}
    - {is: succeeded, when: {status.phase: ^Succeeded$}}
    - {is: suspended, when: {spec.suspend: "^true$"}}
    - {is: active, when: {status.phase: ^(Pending|Running)$}}
  message: status.message
  time: status.finishedAt
  retries: always

# Tekton has the one condition Succeeded, which is Unknown until the run ends.
- kinds: [TaskRun.tekton.dev, PipelineRun.tekton.dev]
  states:
    - {is: succeeded, condition: Succeeded}
    - {is: stopped, when: {status.conditions.*.status: ^False$, status.conditions.*.reason: Cancelled$}}
    - {is: failed, when: {status.conditions.*.status: ^False$}}
    - {is: active, when: {status.conditions.*.status: ^Unknown$}}
  reason: status.conditions.*.reason
  message: status.conditions.*.message
  time: status.conditions.*.lastTransitionTime
  retries: spec.retries
  retriesWhen:
    - {when: {status.pipelineSpec.tasks.*.retries: '^[1-9]'}}

- kinds: [BroadcastJob.apps.kruise.io]
  states:
    - {is: failed, when: {status.phase: ^failed$}}
    - {is: failed, when: {status.phase: ^completed$, status.failed: '^[1-9]'}}
    - {is: succeeded, when: {status.phase: ^completed$}}
    - {is: suspended, when: {status.phase: ^paused$}}
    - {is: active, when: {status.phase: ^running$}}
  time: status.completionTime
  replicas: [{each: status.desired, count: [.]}]

# Any other kind is read by the condition types that most operators use.
- kinds: ["*"]
  states:
    - {is: failed, condition: Failed}
    - {is: succeeded, condition: Succeeded}
    - {is: succeeded, condition: Complete}
    - {is: succeeded, condition: Completed}
    - {is: suspended, condition: Suspended}
    - {is: serving, when: {status.conditions.*.type: ^(Ready|Available)$}}
    - {is: active, condition: Running}
  replicas: [{each: spec.replicas, count: [.]}]
