# The written part of openapi.json. The test adds the schemas,
# and gives every route the refusals under components.responses.
openapi: 3.0.3
info:
  title: Taskwire archive
  version: v1
  description: >-
    What ran on the clusters, what went wrong and what it cost. The API only reads. A parameter that is unknown or
    repeated is refused, and an empty one is ignored. Fields,
    states and codes may be added: readers must tolerate new ones.
security: [{token: []}, {}]

paths:
  /api/v1/overview:
    get:
      operationId: getOverview
      summary: Count running, waiting and failed tasks and open alerts, and say whether each cluster's feed is fresh
      description: Failures are counted between since and until, by default over the last 24 hours.
      parameters:
        - &cluster {$ref: "#/components/parameters/cluster"}
        - &namespace {$ref: "#/components/parameters/namespace"}
        - &since {$ref: "#/components/parameters/since"}
        - &until {$ref: "#/components/parameters/until"}
      responses:
        "200": {description: The overview.,
          content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}

  /api/v1/changes:
    get:
      operationId: getChanges
      summary: Say cheaply whether anything has been written, and which clusters are silent
      responses:
        "200": {description: A value to compare with the last.,
          content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}}

  /api/v1/tasks:
    get:
      operationId: listTasks
      summary: List tasks, newest first
      description: since and until keep the tasks that were alive at some time between them.
      parameters:
        - *cluster
        - *namespace
        - {name: q, in: query, example: train, schema: &text {type: string},
           description: "Words that must each begin a word of the task's name, namespace, kind, user, ids, parent or
             cause. Or the whole name of one of its pods."}
        - {name: name, in: query, example: train, schema: *text, description: The task's whole name.}
        - {name: match, in: query, example: job/train, schema: *text,
           description: "A name, KIND/NAME, NAMESPACE/NAME, an id, an external id or a pod's name."}
        - &kind {name: kind, in: query, example: Job, schema: *text, description: "The task's kind, in any case."}
        - &user {name: user, in: query, example: team-a, schema: *text, description: The task's user.}
        - {name: state, in: query, explode: false, example: [failed, stopped], description: Any of these states.,
           schema: {type: array, items: {type: string, enum: [pending, running, suspended, succeeded, failed, stopped,
             unknown]}}}
        - {name: cause, in: query, example: oom_killed, schema: *text, description: The code of the root cause.}
        - {name: node, in: query, example: gpu-17, schema: *text, description: A node on which the task had a pod.}
        - {name: failedOn, in: query, example: gpu-17, schema: *text,
           description: "A node on which a pod of the task failed between since and until, other than as a victim."}
        - {name: selector, in: query, example: team=vision, schema: *text,
           description: "A label selector as kubectl takes it, over the labels that the watcher's --labels carries."}
        - {name: sort, in: query, schema: {type: string, enum: [created, ended], default: created},
           description: "With ended, only the tasks that have ended, the latest to end first."}
        - *since
        - *until
        - &limit {$ref: "#/components/parameters/limit"}
        - &cursor {$ref: "#/components/parameters/cursor"}
      responses:
        "200": {description: A page of tasks.,
          content: {application/json: {schema: {$ref: "#/components/schemas/TaskList"}}}}

  /api/v1/tasks/{id}:
    get:
      operationId: getTask
      summary: Get a task with its cause, interruptions, pods, timeline and last log lines
      parameters:
        - &id {name: id, in: path, required: true, schema: *text, description: The task's id.}
        - {name: view, in: query, schema: {type: string, enum: [full, brief], default: full},
           description: "With brief, pods have only what a timeline draws, the timeline only warnings and restarts,
             and there is a story."}
      responses:
        "200": {description: The task.,
          content: {application/json: {schema: {$ref: "#/components/schemas/TaskDetail"}}}}
        "404": {description: "There is no such task, or the token may not read it.",
          content: &error {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}

  /api/v1/tasks/{id}/interruptions/{number}:
    get:
      operationId: getInterruption
      summary: Get one of a task's interruptions, with the pod that its cause names and its last log lines
      parameters:
        - *id
        - {name: number, in: path, required: true, schema: {type: integer, format: int64, minimum: 1},
           description: The interruption's number.}
      responses:
        "200": {description: The interruption.,
          content: {application/json: {schema: {$ref: "#/components/schemas/InterruptionDetail"}}}}
        "404": {description: "There is no such task or interruption, or the token may not read it.", content: *error}

  /api/v1/pods:
    get:
      operationId: listPods
      summary: List pods, newest first
      parameters:
        - *cluster
        - *namespace
        - &task {name: task, in: query, schema: *text, description: A task's id.}
        - {name: node, in: query, example: gpu-17, schema: *text, description: The pod's node.}
        - {name: state, in: query, description: The pod's latest state.,
           schema: {type: string, enum: [pending, unschedulable, scheduled, stuck, running, terminating, succeeded,
             failed, stopped, unknown]}}
        - *limit
        - *cursor
      responses:
        "200": {description: A page of pods.,
          content: {application/json: {schema: {$ref: "#/components/schemas/PodList"}}}}

  /api/v1/pods/{uid}:
    get:
      operationId: getPod
      summary: Get a pod with its last log lines
      parameters:
        - {name: uid, in: path, required: true, schema: *text, description: The pod's UID.}
      responses:
        "200": {description: The pod.,
          content: {application/json: {schema: {$ref: "#/components/schemas/PodDetail"}}}}
        "404": {description: "There is no such pod, or the token may not read it.", content: *error}

  /api/v1/nodes:
    get:
      operationId: listNodes
      summary: List nodes and the pods on them, now or at some time
      description:
        namespace keeps its pods and their nodes. Failures are counted from since, by default seven days before at.
      parameters:
        - *cluster
        - *namespace
        - {name: name, in: query, example: gpu-17, schema: *text, description: The node's whole name.}
        - {name: contains, in: query, example: gpu-1, schema: *text, description: "A part of its name, in any case."}
        - {name: state, in: query, description: Deleted nodes come only when asked for., schema: {type: string,
           enum: [ready, notready, cordoned, deleted]}}
        - {name: at, in: query, example: "2026-12-25T03:00:00Z", schema: *text, description: "The time to show,
           written like since. By default now."}
        - *since
        - *limit
        - *cursor
      responses:
        "200": {description: A page of nodes.,
          content: {application/json: {schema: {$ref: "#/components/schemas/NodeList"}}}}

  /api/v1/nodes/failures:
    get:
      operationId: listNodeFailures
      summary: List the nodes on which pods failed, the worst first
      parameters: [*cluster, *namespace, *since, *until, *limit, *cursor]
      responses:
        "200": {description: A page of counts.,
          content: {application/json: {schema: {$ref: "#/components/schemas/NodeFailuresList"}}}}

  /api/v1/nodes/suspects:
    get:
      operationId: listSuspects
      summary: List the nodes that there is evidence against, the worst first
      description: Evidence counts between since and until, by default over the last 30 days. namespace keeps the nodes
        that hurt its tasks.
      parameters: [*cluster, *namespace, *since, *until, *limit, *cursor]
      responses:
        "200": {description: A page of the repair list.,
          content: {application/json: {schema: {$ref: "#/components/schemas/SuspectList"}}}}

  /api/v1/nodes/{name}/history:
    get:
      operationId: getNodeHistory
      summary: Get a node's states, conditions, incidents and tasks, and whether it has been well since its last repair
      description: >-
        It covers every node that has had the name, by default over the last 30 days. cluster is needed if several
        clusters have such a node.
      parameters:
        - {name: name, in: path, required: true, schema: *text, description: The node's name.}
        - *cluster
        - *since
        - *until
      responses:
        "200": {description: The history.,
          content: {application/json: {schema: {$ref: "#/components/schemas/NodeHistory"}}}}
        "404": {description: There is no such node., content: *error}

  /api/v1/alerts:
    get:
      operationId: listAlerts
      summary: List alerts, newest first
      description: >-
        since and until keep the alerts that were open at some time between them. namespace and task also keep a
        cluster-wide alert, such as a lost node's, that lists such a task.
      parameters:
        - *cluster
        - *namespace
        - *task
        - {name: state, in: query, description: The alert's latest state., schema: {type: string, enum: [open,
           resolved]}}
        - *since
        - *until
        - *limit
        - *cursor
      responses:
        "200": {description: A page of alerts.,
          content: {application/json: {schema: {$ref: "#/components/schemas/AlertList"}}}}

  /api/v1/events:
    get:
      operationId: listEvents
      summary: List the archived events of the present stream, in its order
      parameters:
        - *cluster
        - *namespace
        - *task
        - &type {name: type, in: query, example: taskwire.pod.failed, schema: *text, description: The event's type.}
        - &eventCause {name: cause, in: query, example: oom_killed, schema: *text,
           description: The code of the event's cause.}
        - &after {name: after, in: query, example: 42, schema: {type: integer, format: int64, minimum: 0},
           description: Start after this sequence.}
        - *limit
        - *cursor
      responses:
        "200": &events {description: A page of events.,
          content: {application/json: {schema: {$ref: "#/components/schemas/EventList"}}}}

  /api/v1/events/stream:
    get:
      operationId: followEvents
      summary: Follow the archived events in order, as Server-Sent Events
      description: >-
        It starts after Last-Event-ID, or else after cursor, or else after the sequence in after, or else at the
        present. A type or a cause that is not known is refused.
      parameters:
        - *cluster
        - *namespace
        - *task
        - *type
        - *eventCause
        - *after
        - {name: cursor, in: query, schema: *text, description: "Like Last-Event-ID, for a client that sets no header."}
        - {name: Last-Event-ID, in: header, schema: *text,
           description: "The last id that the stream sent, or a list's position.cursor."}
      responses:
        "200": {content: {text/event-stream: {schema: *text}},
          description: "Each unnamed event has an Event as its data, and a cursor as its id. An id with no data only
            moves the cursor. The event gap says that the archive may lack events here, and repair that records have
            changed with no event. The event error has an Error as its data, and ends the stream."}
        "410": {content: *error, description: "Retention or a restore has overtaken the cursor. Load the present
          from a list, and follow from its position.cursor."}

  /api/v1/events/search:
    get:
      operationId: searchEvents
      summary: Search Kubernetes Events, newest first
      description: An Event that was published before its object was known has that object's task filled in.
      parameters:
        - *cluster
        - *namespace
        - *task
        - {name: q, in: query, example: FailedMount, schema: *text,
           description: "Words that must each begin a word of the Event's reason or message, its object's kind or name,
             or its node."}
        - *since
        - *until
        - *limit
        - *cursor
      responses:
        "200": *events

  /api/v1/usage:
    get:
      operationId: getUsage
      summary: Sum the GPU-hours and CPU-hours requested, their cost, those lost to failures, and the waits
      description: Hours are counted between since and until, by default over the last 30 days.
      parameters:
        - *cluster
        - *namespace
        - *user
        - *kind
        - {name: by, in: query, explode: false, example: ["label:team", model], description: The fields to group by.,
           schema: {type: array, default: [namespace], items: {type: string,
             pattern: "^(cluster|namespace|user|kind|cause|fault|task|model|month|day|label:.+)$"}}}
        - {name: format, in: query, schema: {type: string, enum: [json, csv], default: json},
           description: "A CSV file has every row, unless limit is given."}
        - *since
        - *until
        - *limit
        - *cursor
      responses:
        "200": {description: "A page of groups, the most GPU-hours first.",
          content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}, text/csv: {schema: *text}}}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: Needed if the archiver has tokens. One that is limited to namespaces sees only those, on every route.
  parameters:
    cluster: {name: cluster, in: query, example: prod, schema: *text, description: Only this cluster.}
    namespace: {name: namespace, in: query, example: ml, schema: *text, description: Only this namespace.}
    since: {name: since, in: query, example: 24h, schema: *text,
            description: "A time in RFC 3339, a date (its start in UTC), or how long ago, like 90m or 7d."}
    until: {name: until, in: query, example: "2026-12-25T03:00:00Z", schema: *text, description: "A time,
      written like since."}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100},
      description: The most items on a page.}
    cursor: {name: cursor, in: query, schema: *text, description: The previous page's next.}
  responses:
    "400": {content: *error, description: "A parameter is wrong, unknown or repeated. The answer names it,
      with an example."}
    "401": {content: *error, description: "A token is needed, and is missing or unknown."}
    "403": {content: *error, description: "The host's name is not allowed,
      the request did not come through the proxy, or its user is in no group that may read."}
    "422": {content: *error, description: The answer would be too large.}
    "429": {content: *error, description: Too many requests are running. Retry-After says when to try again.}
    "503": {content: *error, description: "Postgres is away, or took too long."}
    default: {content: *error, description: Another refusal or fault.}
