-- A gang of 5,000 pods that failed, with no interruption. Its id is that of task number -2. Its rows are copies of
-- those of task 0, so this runs after records.sql.

INSERT INTO taskwire.task_records (
    id, cluster, namespace, kind, name, attempt, state, cause_code,
    created_at, started_at, finished_at, listed_at,
    task, cause, stamp, placeholder, terms, pods
)
SELECT md5('-2')::uuid::text, cluster, namespace, kind, 'huge', attempt, state, cause_code,
    created_at, started_at, finished_at, listed_at,
    task, cause, stamp, placeholder, 'huge', 5 * pods
FROM taskwire.task_records
WHERE id = md5('0')::uuid::text;

INSERT INTO taskwire.pod_records (
    uid, task_id, attempt, cluster, namespace, name, rank,
    node, state, cause_code, cause_fault, restarts,
    created_at, scheduled_at, started_at, finished_at, deleted_at,
    stamp, kind, long_running, milli_gpus, milli_cpus, pod, cause
)
SELECT md5(uid || copy)::uuid::text, md5('-2')::uuid::text, attempt, cluster, namespace, name, 1000 * copy + rank,
    node, state, cause_code, cause_fault, restarts,
    created_at, scheduled_at, started_at, finished_at, deleted_at,
    stamp, kind, long_running, milli_gpus, milli_cpus, pod, cause
FROM taskwire.pod_records, generate_series(0, 4) copy
WHERE task_id = md5('0')::uuid::text;
